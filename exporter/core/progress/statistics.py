"""What is counted for a receiver: its latency, and the reports of its instances."""

from bisect import bisect_right
from itertools import pairwise

from msgspec import Struct, field
from msgspec.structs import replace

from tlsync import NOTHING, goldengate
from tlsync.report import Report

LATENCY_BUCKETS = (0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900, 3600, 21600, 86400)
REPORTED_COUNTS = ("reconnects", "duplicates", "idempotency_conflicts", "dead_letters")
MAX_INSTANCES = 100  # Beyond them, the one that has been silent longest is forgotten.
ALIVE_FOR = 60  # Seconds. An instance that has been silent for longer was replaced.


class Latency(Struct):
    """A histogram of the time from a changeset's commit at its source to the receiver's commit."""

    counts: list[int] = field(default_factory=lambda: [0] * (len(LATENCY_BUCKETS) + 1))
    seconds: float = 0
    skewed: int = 0  # Changesets dated in the future, because the source's clock is ahead.

    def observe(self, latencies: list[float]) -> None:
        rising = sorted(each for each in latencies if each >= 0)
        ends = [0, *(bisect_right(rising, bound) for bound in LATENCY_BUCKETS), len(rising)]
        for bucket, (begin, end) in enumerate(pairwise(ends)):
            self.counts[bucket] += end - begin
        self.seconds = sum(rising, self.seconds)
        self.skewed += len(latencies) - len(rising)


class Instance(Struct):
    report: Report
    at: float
    position_hash: int | None = None  # The position itself may be sensitive, so it is not kept.
    moved_at: float = 0


class Reports(Struct):
    """Its dicts are replaced and never changed, so a shallow copy is a snapshot."""

    instances: dict[str, Instance] = {}  # The latest to report comes last.
    counts: dict[str, float] = {}
    stage_seconds: dict[str, float] = {}
    contenders: tuple[str, str] | None = None  # Two instances that moved the position by turns.
    contended_at: float = 0

    @property
    def is_guarded(self) -> bool:
        """Whether a guard reports: it has a checkpoint, and validates each changeset against it."""
        reports = (each.report for each in self.instances.values())
        return any(r.checkpoint is not None and "validate" in r.stage_seconds for r in reports)

    def add(self, report: Report, at: float) -> None:
        others = dict(self.instances)
        known = others.pop(report.instance, None)
        before = known.report if known else Report()
        self.counts = _summed(self.counts, _counts(before), _counts(report))
        self.stage_seconds = _summed(self.stage_seconds, _stages(before), _stages(report))
        new = Instance(replace(report, position=None), at)
        if report.position:
            new.position_hash = goldengate.mark(report.position)
        if known:
            new.moved_at = known.moved_at
            old_hash = known.position_hash
            if old_hash is not None and new.position_hash not in (None, old_hash):
                new.moved_at = at
                self._check_contention(known, others, at)
        self.instances = dict([*others.items(), (report.instance, new)][-MAX_INSTANCES:])

    def since(self, time: float) -> list[Report]:
        return [each.report for each in self.instances.values() if each.at >= time]

    def checkpoint(self, since: float) -> dict[str, int]:
        """The highest revisions: an instance that lost a partition still reports its old ones."""
        revisions: dict[str, int] = {}
        for report in self.since(since):
            for origin, revision in (report.checkpoint or {}).items():
                revisions[origin] = max(int(revision), revisions.get(origin, NOTHING))
        return revisions

    def position(self, since: float) -> tuple[int, float] | None:
        """The position hash of the instance that moved last, and when it last reported."""
        candidates = [
            (each.moved_at, each.at, each.position_hash)
            for each in self.instances.values()
            if each.at >= since and each.position_hash is not None
        ]
        if not candidates:
            return None
        _, at, position_hash = max(candidates)
        return position_hash, at

    def _check_contention(self, mover: Instance, others: dict[str, Instance], at: float) -> None:
        """After a handover only the new instance moves. Contenders move between each other."""
        for name, other in others.items():
            if 0 < mover.moved_at < other.moved_at and at - min(mover.at, other.at) < ALIVE_FOR:
                first, second = sorted((name, mover.report.instance))
                self.contenders, self.contended_at = (first, second), at


def _counts(report: Report) -> dict[str, float]:
    return {name: getattr(report, name) for name in REPORTED_COUNTS}


def _stages(report: Report) -> dict[str, float]:
    return {str(stage): seconds for stage, seconds in report.stage_seconds.items()}


def _summed(
    totals: dict[str, float], before: dict[str, float], now: dict[str, float]
) -> dict[str, float]:
    """Add one instance's increase. A value that fell is of a restarted instance, and all new."""
    totals = dict(totals)
    for name, value in now.items():
        earlier = before.get(name, 0)
        totals[name] = totals.get(name, 0) + (value - earlier if value >= earlier else value)
    return totals
