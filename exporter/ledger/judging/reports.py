"""What the instances of a receiver say of themselves, summed into one account."""

from msgspec import Struct
from msgspec.structs import replace

from tlsync import NOTHING
from tlsync.goldengate import mark
from tlsync.report import Report

MOST_INSTANCES = 100  # Beyond them, the one that has been silent longest is forgotten.
ALIVE_FOR = 60  # An instance that has been silent for longer was replaced, and is no rival.
COUNTS = ("reconnects", "duplicates", "idempotency_conflicts", "dead_letters")


class Instance(Struct):
    report: Report
    at: float
    mark: int | None = None  # The hash of its opaque position, which is itself not kept.
    moved_at: float = 0


class Reports(Struct):
    instances: dict[str, Instance] = {}  # The latest to report comes last.
    counts: dict[str, float] = {}
    stage_seconds: dict[str, float] = {}
    rivalry: tuple[str, str] | None = None  # Two instances that moved the position by turns.
    rivalry_at: float = 0

    def note(self, report: Report, at: float) -> None:
        known = self.instances.pop(report.instance, None)
        before = known.report if known else Report()
        for name in COUNTS:
            _add(self.counts, name, getattr(before, name), getattr(report, name))
        for stage, seconds in report.stage_seconds.items():
            _add(self.stage_seconds, stage, before.stage_seconds.get(stage, 0), seconds)
        new = Instance(replace(report, position=None), at)
        if report.position:
            new.mark = mark(report.position)
        if known:
            new.moved_at = known.moved_at
            if known.mark is not None and new.mark not in (None, known.mark):
                new.moved_at = at
                self._look_for_rival(known, at)
        self.instances[report.instance] = new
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

    def position(self, since: float) -> tuple[int, float] | None:
        """The mark of the instance that moved last, and when it last reported."""
        fresh = (each for each in self.instances.values() if each.at >= since)
        marks = [(each.moved_at, each.at, each.mark) for each in fresh if each.mark is not None]
        return (max(marks)[2], max(marks)[1]) if marks else None

    def _look_for_rival(self, mover: Instance, at: float) -> None:
        """One that takes over moves after the other. A rival moves between two of its moves."""
        for name, other in self.instances.items():
            if 0 < mover.moved_at < other.moved_at and at - min(mover.at, other.at) < ALIVE_FOR:
                first, second = sorted((name, mover.report.instance))
                self.rivalry, self.rivalry_at = (first, second), at


def _add(totals: dict[str, float], name: str, before: float, now: float) -> None:
    """A total that falls belongs to an instance that has started again."""
    totals[name] = totals.get(name, 0) + (now - before if now >= before else now)
