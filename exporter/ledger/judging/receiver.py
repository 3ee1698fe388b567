"""What is known of one receiver.

Its *cursor* is where it goes on from in each partition: its commit, or the log start where that
is higher. Its *way* is all that the stream holds from there. What lies behind the cursor is
reduced to a *footing* for each origin: the revision that it has, the ranges that left its way
before it had them (*owed*), and the ranges that it went on without (*passed*).
"""

from msgspec import Struct, field
from msgspec.structs import replace

from exporter.ledger.events import ANY_ORIGIN, Checkpoint, Problem
from exporter.ledger.judging import holes
from exporter.ledger.judging.gaps import GapBook
from exporter.ledger.judging.holes import Cause, Hole
from exporter.ledger.judging.latency import Latency
from exporter.ledger.judging.reports import Reports
from exporter.ledger.judging.stops import Stops
from exporter.ledger.log import spans
from exporter.ledger.log.spans import Span
from exporter.ledger.log.topic import Offsets, Topic
from exporter.ledger.settings import ReceiverSettings, StreamSettings
from tlsync import NOTHING


class Footing(Struct):
    has: int | None = None  # None: not known. NOTHING: known to be nothing.
    proven: int = NOTHING  # It has come this far over checked links.
    owed: list[Hole] = []
    passed: list[Hole] = []
    accepted: list[Span] = []  # Losses that a person has acknowledged.
    dismissed: list[Hole] = []  # The same with their times, since revisions can be used again.
    lacking: tuple[int, float] | None = None  # What its checkpoint has yet to show, since when.
    # Of a scattered chain: the owed revisions that are on its way again, and how far was sought.
    copies: list[Span] = []
    searched: Offsets | None = None

    def owe(self, hole: Hole) -> None:
        holes.include(self.owed, replace(hole, owed=True, doubt=None, revealed_by=None))
        self.searched = None

    def accept(self, after: int, through: int, now: float) -> None:
        spans.add(self.accepted, Span(after, through))
        latest = self.dismissed[1 - holes.MOST_HOLES :]
        self.dismissed = [*latest, Hole(Cause.CONFLICT, after, through, now)]

    def unaccepted(self, found: list[Hole]) -> list[Hole]:
        left = []
        for hole in found:
            rest = [Span(hole.after, hole.through)]
            for span in self._accepted_of(hole):
                spans.remove(rest, span.low, span.high)
            if rest:
                left.append(replace(hole, after=rest[0].low, through=rest[-1].high))
        return left

    def _accepted_of(self, hole: Hole) -> list[Span]:
        """A conflict stays one however far the receiver goes, and a later one is another."""
        if hole.cause is not Cause.CONFLICT or hole.revealed_by is None:
            return self.accepted
        seen_at = hole.revealed_by.seen_at
        return [Span(old.after, old.through) for old in self.dismissed if old.since >= seen_at]


class Taken(Struct):
    """Uncommitted records that are gone, of which the revisions are not known."""

    cause: Cause
    since: float
    ends: Offsets  # The offsets that the receiver goes on from without them.
    records: int
    doubt: str | None  # Why they may be no loss.
    marks: dict[str, int] = {}  # By origin: a link beyond this shows whether it lost anything.
    cleared: set[str] = set()
    unproven: set[str] = set()  # Origins with no known baseline, for which a link shows nothing.
    unlinked: set[str] = set()  # Origins that have gone on with legacy messages, likewise.
    is_beside_named: bool = False  # In doubt only while a named loss stands for it.
    is_settled: bool = False  # All that was sent before them has been read, in every partition.
    passed: bool = False
    accepted: bool = False  # Acknowledged, as is whatever the next links show it to have been.
    commit_seen_at: float | None = None


class BlindSpot(Struct, frozen=True):
    reason: str
    since: float
    origin: str | None = None
    after: int | None = None
    through: int | None = None


class ReceiverState(Struct):
    cursor: Offsets = {}
    commits: Offsets = {}
    history: Offsets = {}  # Below its first commit seen, records only set the baseline.
    furthest: Offsets = {}
    outdated: Offsets = {}  # Where the log was cut, if that is below its commit.
    commits_at: float = 0
    has_committed: bool = False
    members: int | None = None
    group_problem: Problem | None = None
    # Who made the commits that the cursor has yet to follow, as far as its group tells.
    by_members: bool = False
    by_hand: bool = True
    moving_to: Offsets = {}  # Commits that a person has said they are about to make.

    checkpoint: Checkpoint | None = None  # The latest that was read.
    staged: Checkpoint | None = None  # The one being checked against the stream.
    checked: Checkpoint | None = None  # The last that was so checked.
    checkpoint_problem: Problem | None = None
    first_seen_at: float | None = None

    footings: dict[str, Footing] = {}
    takens: list[Taken] = []
    blind_spots: list[BlindSpot] = []  # Those behind it, which nothing has decided.

    waiting: dict[int, float] = {}  # By partition: since when work has waited with no progress.
    moved_at: float = 0
    cleared_at: float = 0  # When its way was last made free.
    rewinds: int = 0
    latency: Latency = field(default_factory=Latency)
    gaps: GapBook = field(default_factory=GapBook)
    stops: Stops = field(default_factory=Stops)
    reports: Reports = field(default_factory=Reports)

    @property
    def checked_at(self) -> float:
        return self.checked.began if self.checked else 0

    def forget_offsets(self) -> None:
        self.cursor, self.commits, self.history, self.furthest = {}, {}, {}, {}
        self.outdated, self.waiting, self.moving_to = {}, {}, {}
        for footing in self.footings.values():
            footing.searched = None


class Receiver(Struct):
    stream: StreamSettings
    settings: ReceiverSettings
    state: ReceiverState
    topic: Topic
    undecided: bool = False  # Its cursor waits for the tail, so nothing new is believed.
    excused: list[tuple[str, Hole]] = []  # It had these after all.

    @property
    def checks_every_link(self) -> bool:
        """Whether it would halt at any loss, so that going on shows that there was none."""
        is_linked = self.stream.chained and not any(c.legacy for c in self.topic.chains.values())
        return self.settings.checks_order and is_linked

    def footing(self, origin: str) -> Footing:
        if origin not in self.state.footings:
            self.state.footings[origin] = Footing(self.checkpointed(self.state.checked, origin))
        return self.state.footings[origin]

    def commit(self, partition: int) -> int | None:
        return self.state.outdated.get(partition, self.state.commits.get(partition))

    def checkpointed(self, checkpoint: Checkpoint | None, origin: str) -> int | None:
        if checkpoint is None:
            return None
        if ANY_ORIGIN in checkpoint.revisions:
            return checkpoint.revisions[ANY_ORIGIN] if len(self.topic.chains) == 1 else None
        return checkpoint.revisions.get(origin, None if checkpoint.partial else NOTHING)

    def awaits_checkpoint(self, since: float, now: float) -> bool:
        """Whether a checkpoint read after this time may still be expected."""
        state = self.state
        if state.checkpoint_problem or not (self.settings.has_checkpoint or state.checkpoint):
            return False
        is_read = state.checked is not None and state.checked_at >= since
        return not is_read and now - max(since, state.first_seen_at or now) < self.settings.grace

    def doubt(self, spot: BlindSpot) -> None:
        self.state.blind_spots = [*self.state.blind_spots[1 - holes.MOST_HOLES :], spot]

    def go_past(self, origin: str, found: list[Hole], now: float) -> None:
        for hole in found:
            if hole.doubt:
                self.doubt(BlindSpot(hole.doubt, now, origin, hole.after, hole.through))
            else:
                holes.include(self.footing(origin).passed, hole)
