"""What a receiver lacks. The top of core/gaps/judge.py says how these types relate.

A range of revisions always excludes `after` and includes `through`.
"""

from enum import StrEnum

from msgspec import Struct

from exporter.model.losses import LostContents


class Cause(StrEnum):
    MISSING = "missing"
    DELETED = "deleted"
    RESET = "reset"
    SKIPPED = "skipped"
    INCONSISTENT = "inconsistent"
    CONFLICT = "conflict"


class GapState(StrEnum):
    AHEAD = "ahead"
    REACHED = "reached"
    PASSED = "passed"
    REPAIRED = "repaired"
    WITHDRAWN = "withdrawn"
    ACKNOWLEDGED = "acknowledged"


class Location(Struct, frozen=True):
    """A changeset, with where and when the tail read it."""

    partition: int
    offset: int
    revision: int
    previous: int | None
    seen_at: float = 0


class Hole(Struct, frozen=True):
    """A range of one origin's revisions that a receiver lacks, or may lack."""

    cause: Cause
    after: int
    through: int
    noticed_at: float = 0  # It counts once the topic and the checkpoint have been read after this.
    missing: tuple[int, ...] = ()  # The revisions themselves, where the sidecar saw them.
    may_be_applied: bool = False  # The topic did carry it, so the receiver may yet disprove it.
    never_carried: tuple[tuple[int, int], ...] = ()  # Ranges for which no such proof is possible.
    outstanding: bool = False  # It left the receiver's backlog. False: a broken link shows it.
    uncertainty: str | None = None  # A blind spot's reason, such as "unseen". None: it is certain.
    revealed_by: Location | None = None
    commit_seen_at: float | None = None  # After a reset: when the last commit was read.
    reapplied_through: int | None = None  # An idempotent receiver has committed copies to here.
    precedes_restart: bool = False  # Its origin has restarted its counter since.

    @property
    def is_link(self) -> bool:
        """Whether only a broken link shows it, so that its changeset may merely be late."""
        return self.cause is Cause.MISSING and not (self.outstanding or self.precedes_restart)

    @property
    def is_false_link(self) -> bool:
        """Whether a receiver that checks order takes the changeset which revealed it."""
        link = self.revealed_by
        return self.cause is Cause.INCONSISTENT and link is not None and link.previous == self.after

    @property
    def is_removed(self) -> bool:
        """Whether Kafka took its records from the topic."""
        return self.cause in (Cause.DELETED, Cause.RESET)

    @property
    def can_be_copied(self) -> bool:
        """False where its origin has gone back, so that these revisions will bring no copies."""
        return self.cause not in (Cause.CONFLICT, Cause.INCONSISTENT) and not self.precedes_restart

    def overlaps(self, after: int, through: int) -> bool:
        return self.after < through and after < self.through

    def was_carried_through(self, revision: int) -> bool:
        """Whether the topic carried every changeset of this hole up to the revision."""
        return not any(low < revision and self.after < high for low, high in self.never_carried)


class RecordId(Struct, frozen=True):
    """Offsets are used again after a truncation or a reset, so the timestamp belongs to it."""

    offset: int
    time_ms: int


class LostRange(Struct, frozen=True):
    """Records that left a partition before a receiver had committed them."""

    partition: int
    # The first that it had yet to read, which a truncation may have left in the topic, and the
    # last that is gone. None: the sidecar has not read them all.
    first: RecordId | None
    last: RecordId | None
    why_more_may_be_lost: str | None = None  # A blind spot's reason.


class BlindSpot(Struct, frozen=True):
    """Changesets that may or may not have reached a receiver. It warns, and stops nothing."""

    reason: str
    since: float
    origin: str | None = None
    after: int | None = None
    through: int | None = None

    @property
    def key(self) -> str:
        """The same for every receiver that one blind spot concerns, so that it counts once."""
        if self.origin is None:
            return f"{self.reason} {self.since:.0f}"
        return f"{self.origin} {self.through}"


class Finding(Struct, frozen=True):
    """One hole, as the judge sees it in one evaluation."""

    origin: str | None  # None: records or rows are lacking, and no revisions name them.
    hole: Hole
    state: GapState
    pending: bool  # A source could still refute it, so it opens nothing, but lets no gap end.
    first_copy: Location | None = None  # The first of the copies that would fill it.
    records: int | None = None
    skips_copies: bool = False  # Until the receiver is restored, sending again would not help.
    lost: LostContents | None = None

    @property
    def is_gap(self) -> bool:
        return not self.pending and not self.hole.uncertainty


class Gap(Struct):
    """A proven hole, which keeps its id until it is repaired, withdrawn or acknowledged."""

    id: str
    origin: str | None
    cause: Cause
    state: GapState
    opened_at: float
    after: int | None = None
    through: int | None = None
    missing: list[int] = []
    records: int | None = None  # How many are gone, where their revisions are not known.
    revealed_by: Location | None = None
    blocked_by: Location | None = None  # What stands between the receiver and `first_copy`.
    first_copy: Location | None = None
    commit_seen_at: float | None = None
    overridden: bool = False  # A person resumed in spite of it, so it does not stop again.
    ended_at: float | None = None
    skips_copies: bool = False
    lost: LostContents | None = None

    @property
    def is_of_missing_rows(self) -> bool:
        """Whether their transactions' counts show it, in a stream that has no revisions."""
        return self.origin is None and self.cause is Cause.MISSING

    @property
    def can_be_resent(self) -> bool:
        """False where no revision can be asked for, or the receiver would skip the copies."""
        return self.origin is not None and not self.skips_copies

    def matches(self, origin: str | None, hole: Hole) -> bool:
        """Whether the hole is this gap found again: it overlaps it, or neither has revisions."""
        if origin is None or self.after is None or self.through is None:
            is_same_kind = self.is_of_missing_rows == (hole.cause is Cause.MISSING)
            return origin is None and self.origin is None and not hole.uncertainty and is_same_kind
        return origin == self.origin and hole.overlaps(self.after, self.through)

    def contains(self, origin: str, after: int, through: int) -> bool:
        if self.origin != origin or self.after is None or self.through is None:
            return False
        return self.after <= after and through <= self.through
