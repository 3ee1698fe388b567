"""The exceptions with which the guard refuses a changeset. No message quotes a payload."""

from typing import Literal

from tlsync.changeset import NOTHING, Changeset

Cause = Literal["missing", "inconsistent", "conflict"]


class Refused(Exception):
    """The guard refused a changeset. Do not commit its offset, and retry it later."""


class Stopped(Refused):
    """The sidecar's gate is closed."""


class Raced(Refused):
    """Another instance has moved the checkpoint since it was read."""


class Gap(Refused):
    """The changeset does not follow from the checkpoint.

    To go on without the lost revisions, call `guard.accept(gap.origin, gap.after, gap.through)`.
    """

    def __init__(self, cause: Cause, changeset: Changeset, after: int, through: int) -> None:
        super().__init__(cause, changeset, after, through)
        self.cause, self.changeset, self.origin = cause, changeset, changeset.origin
        self.after, self.through = after, through

    def __str__(self) -> str:
        after = "" if self.after == NOTHING else f" after {self.after}"
        return (
            f"Gap ({self.cause}){after} through {self.through} of origin {self.origin},"
            f" revealed by revision {self.changeset.revision}"
        )
