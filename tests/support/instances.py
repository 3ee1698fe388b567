"""The library's sender and guard, as a `World` sees them."""

import itertools

from exporter.features.watermarks.feature import WatermarkSettings
from exporter.model.events import ReportReceived, SenderReported
from tests.support.world import World, receiver
from tlsync import NOTHING, Changeset, Verdict, verdict
from tlsync.report import ChainEnd, Report, SenderReport

_numbers = itertools.count()


def headers_world(*receivers, **settings):
    features = {"changes": (), "sender_reports": (), "watermarks": WatermarkSettings()}
    receivers = receivers or [receiver(checks_order=None)]
    return World(*receivers, format="headers", late_after=30, features=features, **settings)


class Instance:
    def __init__(self, world, is_outbox=False):
        self.name = f"shop@{'outbox-' * is_outbox}{next(_numbers):016x}"
        self._world, self._began, self.revisions = world, world.tick(), {}

    def origin(self, partition=0):
        return f"{self.name}/{partition}"

    def send(self, count=1, partition=0, arrives=True, replaces=()):
        world = self._world
        for _ in range(count):
            previous = self.revisions.get(partition, NOTHING)
            revision = self.revisions[partition] = max(previous, 0) + 1
            link = Changeset(self.origin(partition), revision, previous, round(world.tick() * 1000))
            if replaces:
                world.kafka.replaces[link] = replaces
            if arrives:
                world.kafka.append(partition, world.now, link)

    def report(self, **fields):
        world, now = self._world, self._world.tick()
        chains = [ChainEnd(self.origin(p), p, each) for p, each in self.revisions.items()]
        own = SenderReport(
            "orders", self.name, chains, None, now - self._began, int(now * 1000), **fields
        )
        if world.stream:
            world.deliver(SenderReported(own, now))


class Consumer:
    """With `is_guarded` it halts at a gap that its gate does not list, and reports."""

    def __init__(self, world, name="crm", is_guarded=False):
        self._world, self._name, self._is_guarded = world, name, is_guarded
        self.checkpoint, self.applied = {}, set()

    def read(self):
        world, commits = self._world, self._world.kafka.groups[self._name].commits
        for partition, log in enumerate(world.kafka.partitions):
            for record in log.read(commits.get(partition, 0)):
                if not self._take(record.changeset):
                    break
                commits[partition] = record.offset + 1
        if self._is_guarded and world.stream:
            latest = dict(list(self.checkpoint.items())[-1_000:])
            report = Report(checkpoint=latest, stage_seconds={"validate": 1})
            world.deliver(ReportReceived(self._name, report, world.tick()))

    def _take(self, link):
        last = self.checkpoint.get(link.origin)
        outcome = verdict(last, link.previous, link.revision)
        if self._is_guarded and outcome is Verdict.MISSING:
            gate = self._world.receiver(self._name).accepted if self._world.stream else []
            ranges = [(int(a.after), int(a.through)) for a in gate if a.origin == link.origin]
            if not any(a <= (last or NOTHING) and link.previous <= b for a, b in ranges):
                return False
        if outcome is not Verdict.DUPLICATE:
            self.checkpoint.pop(link.origin, None)
            self.checkpoint[link.origin] = link.revision
        self.applied.add((link.origin, link.revision))
        return True


def run(world, seconds, *actions, every=5):
    """Let time pass, while senders report and receivers read."""
    for _ in range(max(1, seconds // every)):
        world.tick(every)
        for action in actions:
            action()
        world.settle(rounds=2)
