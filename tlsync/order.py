"""The order rule, as a TL-Sync receiver applies it to each origin.

Revisions are not consecutive, so a jump proves nothing. The link to the previous revision does.
"""

from enum import StrEnum

from tlsync.changeset import NOTHING

__all__ = ["Verdict", "verdict"]


class Verdict(StrEnum):
    APPLY = "apply"
    """The changeset comes next, or states no link that could be checked."""
    DUPLICATE = "duplicate"
    """The receiver has the changeset already, and skips it."""
    MISSING = "missing"
    """The changeset follows one that the receiver lacks."""
    INCONSISTENT = "inconsistent"
    """The changeset's link contradicts its own revision or what the receiver has processed."""


def verdict(processed: int | None, previous: int | None, revision: int) -> Verdict:
    """Judge a changeset for a receiver whose last revision is `processed` (None: it has none)."""
    if processed is None:
        return Verdict.APPLY if previous in (None, NOTHING) else Verdict.MISSING
    if revision <= processed:
        return Verdict.DUPLICATE
    if previous is None or previous == processed:
        return Verdict.APPLY
    return Verdict.MISSING if processed < previous < revision else Verdict.INCONSISTENT
