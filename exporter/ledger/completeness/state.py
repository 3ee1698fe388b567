"""All that is saved of a stream's watermarks, full loads and merges."""

from msgspec import Struct, field

from exporter.ledger.changes.changes import Changes
from exporter.ledger.completeness.latecomers import Latecomers
from exporter.ledger.completeness.loads import Loads
from exporter.ledger.completeness.watermark import Scene, Watermark
from exporter.ledger.events import Batch
from exporter.ledger.judging.findings import Finding
from exporter.ledger.judging.receiver import BlindSpot, Receiver
from exporter.ledger.merges.budget import Budget
from exporter.ledger.merges.runs import Job
from exporter.ledger.settings import StreamSettings
from exporter.ledger.tailing import Identity


class CompletenessState(Struct):
    watermarks: dict[str, Watermark] = {}  # By receiver.
    loads: dict[str, Loads] = {}
    latecomers: Latecomers = field(default_factory=Latecomers)
    jobs: dict[str, Job] = {}  # One that leaves the configuration keeps its runs.
    budget: Budget = field(default_factory=Budget)

    def fit(self, settings: StreamSettings, now: float) -> None:
        names = [receiver.name for receiver in settings.receivers]
        self.watermarks = {name: self.watermarks.get(name) or Watermark() for name in names}
        self.loads = {name: self.loads.get(name) or Loads() for name in names}
        for name, job in settings.completeness.jobs.items():
            self.jobs.setdefault(name, Job.first_seen(job, now))

    def take(self, batch: Batch, settings: StreamSettings, identity: Identity) -> None:
        if not settings.chained:
            self.latecomers.take(batch, settings.completeness.disorder, identity.incarnation)

    def follow(
        self,
        receiver: Receiver,
        findings: list[Finding],
        blind_spots: list[BlindSpot],
        changes: Changes,
        identity: Identity,
        now: float,
    ) -> None:
        """Call after each review of a receiver whose cursor describes the log as it is now."""
        if receiver.stream.format == "raw":
            return
        name, incarnation = receiver.settings.name, identity.incarnation
        watermark, loads = self.watermarks[name], self.loads[name]
        for partition, log in receiver.topic.logs.items():
            self.latecomers.forget_before(partition, log.start)
        has_many_sources = len({source for source, _ in changes.tables}) > 1
        watermark.doubts.follow(receiver, blind_spots, now)
        watermark.follow(
            Scene(receiver, findings, self.latecomers, incarnation, has_many_sources, now)
        )
        loads.follow_marks(receiver, changes, incarnation, now)
        if not watermark.is_frozen:
            loads.close(receiver)
