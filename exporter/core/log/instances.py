"""What is known of the library's senders, whose origins come and go. See tlsync/origins.py.

A report says how far an instance's chains have come. It is *confirmed* once the topic has carried
all of that, or once the grace for that is over. Only a confirmed report is evidence.
"""

from collections.abc import Mapping

from msgspec import Struct

from exporter.core.log import ranges
from exporter.core.log.chain import Chain
from exporter.core.log.ranges import RevisionRange
from tlsync import NOTHING
from tlsync.report import SenderReport

SILENT_AFTER = 600  # Twice as long as a producer keeps a record that it cannot deliver.
MAX_REPLACED_RANGES = 100  # Of one origin. Older ones are forgotten.


class Sent(Struct, frozen=True):
    at: float
    revisions: dict[str, int]  # By origin, as are the partitions.
    partitions: dict[str, int]
    through_ms: int | None
    is_final: bool
    stalled_seconds: float


class SenderInstance(Struct):
    heard_at: float  # Of its latest record or report.
    is_silent: bool = False  # For SILENT_AFTER, while the sidecar would have heard it.
    began_at: float | None = None
    latest: Sent | None = None
    pending: Sent | None = None  # The oldest that is not confirmed.
    awaited_since: float | None = None  # When the tail had first read all that preceded that one.
    confirmed: Sent | None = None
    # Any chain that began after this time, began in the tail's sight. None: that is not known.
    watched_since: float | None = None
    earlier: dict[str, int] = {}  # The other chains, with their revisions at that time.
    replaced: dict[str, list[RevisionRange]] = {}  # By origin: records that came again, renumbered.

    @property
    def is_closed(self) -> bool:
        return self.confirmed is not None and self.confirmed.is_final

    def hear(self, at: float) -> None:
        self.heard_at, self.is_silent = max(at, self.heard_at), False

    def record(self, report: SenderReport, at: float) -> None:
        self.hear(at)
        if self.began_at is None and report.age_seconds is not None:
            self.began_at = at - report.age_seconds
        self.latest = Sent(
            at,
            {each.origin: int(each.revision) for each in report.chains},
            {each.origin: each.partition for each in report.chains},
            report.through_ms,
            report.closed,
            report.stalled_seconds,
        )
        self.pending = self.pending or self.latest

    def record_replaced(self, origin: str, revision: int) -> None:
        own = self.replaced.setdefault(origin, [])
        ranges.add(own, RevisionRange(revision - 1 or NOTHING, revision))
        del own[:-MAX_REPLACED_RANGES]

    def is_seen_whole(self, origin: str) -> bool:
        return self.watched_since is not None and origin not in self.earlier

    def confirm(
        self, chains: Mapping[str, Chain], complete_at: float, started_at: float, grace: float
    ) -> None:
        """The grace counts only while Kafka can be read, as a sender may be waiting for it too."""
        latest, pending = self.latest, self.pending
        if latest is None or pending is None:
            return
        if self.awaited_since is None and complete_at >= pending.at:
            self.awaited_since = complete_at
        since = self.awaited_since
        is_overdue = since is not None and complete_at >= max(since, started_at) + grace
        if self._has_arrived(latest, chains):
            self.confirmed, self.pending, self.awaited_since = latest, None, None
        elif is_overdue or self._has_arrived(pending, chains):
            following = None if pending == latest else latest
            self.confirmed, self.pending, self.awaited_since = pending, following, None

    def _has_arrived(self, sent: Sent, chains: Mapping[str, Chain]) -> bool:
        """Whether all that was sent has come, is already overdue, or predates the sidecar."""
        overdue = self.confirmed.revisions if self.confirmed else {}
        for origin, revision in sent.revisions.items():
            if chain := chains.get(origin):
                known = max(chain.highest, overdue.get(origin, NOTHING))
            else:
                known = self.earlier.get(origin, NOTHING)
            if revision > known:
                return False
        return True
