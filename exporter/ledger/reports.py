"""What the instances of a receiver say of themselves, summed into one account."""

from msgspec import Struct

from tlsync import NOTHING
from tlsync.report import Report

MOST_INSTANCES = 100  # Beyond them, the one that has been silent longest is forgotten.
COUNTS = ("reconnects", "duplicates", "idempotency_conflicts", "dead_letters")


class Instance(Struct):
    report: Report
    at: float


class Reports(Struct):
    instances: dict[str, Instance] = {}  # The latest to report comes last.
    counts: dict[str, float] = {}
    stage_seconds: dict[str, float] = {}

    def note(self, report: Report, at: float) -> None:
        known = self.instances.pop(report.instance, None)
        before = known.report if known else Report()
        for name in COUNTS:
            _add(self.counts, name, getattr(before, name), getattr(report, name))
        for stage, seconds in report.stage_seconds.items():
            _add(self.stage_seconds, stage, before.stage_seconds.get(stage, 0), seconds)
        self.instances[report.instance] = Instance(report, at)
        if len(self.instances) > MOST_INSTANCES:
            del self.instances[next(iter(self.instances))]

    def since(self, time: float) -> list[Report]:
        return [each.report for each in self.instances.values() if each.at >= time]

    def checkpoint(self, since: float) -> dict[str, int]:
        """An instance that has lost a partition still reports how far it came, so take the most."""
        revisions: dict[str, int] = {}
        for report in self.since(since):
            for origin, revision in (report.checkpoint or {}).items():
                revisions[origin] = max(int(revision), revisions.get(origin, NOTHING))
        return revisions


def _add(totals: dict[str, float], name: str, before: float, now: float) -> None:
    """A total that falls belongs to an instance that has started again."""
    totals[name] = totals.get(name, 0) + (now - before if now >= before else now)
