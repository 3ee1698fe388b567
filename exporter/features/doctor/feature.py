"""Runs the checks in a sidecar, on the traffic that the ledger has read anyway."""

import threading
from collections.abc import Iterator
from concurrent.futures import wait
from functools import partial
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from exporter.backoff import Backoff
from exporter.config import Config, DoctorConfig
from exporter.features.base import Feature
from exporter.features.doctor.checks import run_checks
from exporter.features.doctor.headroom import Delay, DrainRate
from exporter.features.doctor.kafka import ClusterSetup, read_setup, unknown_setup
from exporter.features.doctor.model import ReceiverFacts, StreamFacts, Traffic, recent_count
from exporter.features.doctor.views import CHECK_REPORT, OUTLOOK, CheckReport, CheckResult, Verdict
from exporter.formats.changes import latest_row
from exporter.formats.dialects import Dialect, dialect_of
from exporter.metrics.model import of_receiver, of_stream
from exporter.model.clock import Instant
from exporter.model.commands import Command
from exporter.model.events import Batch, Problem
from exporter.model.records import Record
from exporter.sources.clients import Connection
from exporter.sources.topics import KafkaTopic, by_cluster, stream_topics
from exporter.status.views import StreamView
from exporter.storage.parts import Part, Stored
from exporter.workers import EngineClient, Task
from tlsync import Change

_NOT_YET = Problem("The sidecar has not read it yet.")


class DoctorState(Struct):
    delays: dict[str, Delay] = {}  # By receiver.


class StoredDelay(Stored):
    seconds: float
    at: float


class StoredDoctorState(Stored):
    delays: dict[str, StoredDelay]


class RunChecks(Command[None], frozen=True):
    setup: ClusterSetup
    kafka: dict[str, str]
    outage: float
    sender: Dialect | None  # None: no database is given.


def _checked(stream: StreamView) -> list[CheckResult]:
    results = report.results if (report := CHECK_REPORT.of(stream)) else []
    return [each for each in results if each.verdict is not Verdict.UNCHECKED]


_METRICS = (
    of_stream(
        "doctor_risk",
        "1 where this check finds a way to lose data. Absent where it could not be made.",
        lambda s: {each.check: each.verdict is Verdict.RISK for each in _checked(s)},
        "check",
    ),
    of_stream(
        "doctor_unchecked",
        "Checks that could not be made.",
        lambda s: len(r.results) - len(_checked(s)) if (r := CHECK_REPORT.of(s)) else None,
    ),
    of_receiver(
        "retention_headroom_seconds",
        "Until retention may delete the oldest queued record, by time or by size."
        " Absent where that is unknown or unlimited, and while the queue is empty.",
        lambda r: OUTLOOK.of(r).headroom,
    ),
    of_receiver(
        "catch_up_seconds",
        "Until the queue is empty, at the pace of the last 5 minutes."
        " 0 while the receiver keeps up, and +Inf while a longer queue does not shrink.",
        lambda r: OUTLOOK.of(r).catch_up,
    ),
)


class Doctor(Feature[object, DoctorState]):
    name, title = "doctor", "Loss that can still be prevented"
    part = Part("doctor", StoredDoctorState, DoctorState)
    commands, sections, metrics = (RunChecks,), (CHECK_REPORT, OUTLOOK), _METRICS

    @staticmethod
    def tasks(config: Config) -> Iterator[Task]:
        # Only `tlsync scan` reads all of a stream, and it needs no checks.
        topics = [each for each in stream_topics(config) if not each.settings.read_all]
        senders = {each.name: dialect_of(each.sender) for each in config.streams if each.sender}
        for cluster, own in by_cluster(topics).items():
            run = partial(_check_repeatedly, own, senders, config.doctor)
            yield Task(f"doctor {cluster}", (own, senders, config.doctor), run)

    def start(self, now: Instant) -> None:
        names = [receiver.name for receiver in self.stream.settings.receivers]
        self.state.delays = delays = {name: self.state.delays.get(name, Delay()) for name in names}
        self._rates = {name: DrainRate(self.stream.journal, delays[name]) for name in names}
        self._report: CheckReport | None = None
        self._largest = 0
        self._latest_row: Change | None = None

    def take_over(self, previous: Self) -> None:
        self._report, self._largest = previous._report, previous._largest
        self._latest_row = previous._latest_row

    def on_records(self, batch: Batch) -> None:
        self._largest = max(self._largest, max(batch.records.sizes, default=0))
        self._latest_row = latest_row(batch.changes) or self._latest_row

    def evaluate(self, now: Instant) -> None:
        for name, receiver in self.stream.snapshot.receivers.items():
            if receiver.is_current:
                self._rates[name].sample(receiver, now)

    def execute(self, command: RunChecks, now: Instant) -> None:
        stream, setup = self.stream.settings, command.setup
        topic, traffic = setup.topics[stream.topic], self._traffic(command.sender is not None)
        dialect = command.sender or Dialect.UNKNOWN
        facts = StreamFacts(
            stream, command.kafka, command.outage, topic, setup.brokers, traffic, dialect
        )
        self._report = run_checks(facts, now.wall)

    def describe(self, view: StreamView, now: Instant) -> StreamView:
        retention, receivers = self._report.retention if self._report else None, []
        for each in view.receivers:
            receiver = self.stream.snapshot.receivers[each.name]
            outlook = self._rates[each.name].outlook(receiver, each.queue, retention, now)
            receivers.append(OUTLOOK.added_to(each, outlook))
        return CHECK_REPORT.added_to(replace(view, receivers=receivers), self._report)

    def _traffic(self, has_sender: bool) -> Traffic:
        ledger = self.stream.snapshot
        sent = _NOT_YET if ledger.sender_revisions is None else ledger.sender_revisions
        receivers = [
            ReceiverFacts(
                name,
                each.settings.group,
                self.state.delays[name].seconds,
                bool(each.commits),
                each.members,
                each.group_problem or (None if each.commits_read_at else _NOT_YET),
            )
            for name, each in ledger.receivers.items()
            if not each.settings.quiet
        ]
        return Traffic(
            recent=self._recent_records(),
            receivers=receivers,
            sent=(ledger.sender_problem or sent) if has_sender else None,
            arrived={origin: chain.highest for origin, chain in ledger.chains.items()},
            is_unused=not any(log.end for log in ledger.logs.values()),
            largest=self._largest,
            latest_row=self._latest_row,
        )

    def _recent_records(self) -> dict[int, list[Record]] | Problem:
        ledger, journal = self.stream.snapshot, self.stream.journal
        if not ledger.settings.tailed:
            return Problem("The sidecar reads no records of this stream. `tlsync doctor` does.")
        if ledger.problem or not ledger.caught_up_at:
            return ledger.problem or _NOT_YET
        count = recent_count(len(ledger.logs))
        return {
            partition: list(
                journal.records(partition, max(log.start, log.journal_end - count), log.journal_end)
            )
            for partition, log in ledger.logs.items()
        }


def _check_repeatedly(
    topics: list[KafkaTopic],
    senders: dict[str, Dialect],
    config: DoctorConfig,
    engine: EngineClient,
    stopping: threading.Event,
) -> None:
    names, kafka = {topic.settings.topic for topic in topics}, topics[0].kafka
    # The first checks are repeated sooner, since the ledgers have yet to read their topics.
    delays = Backoff(first=2, cap=config.interval)
    while not stopping.is_set():
        setup = read_setup(Connection(kafka), names, config.outage)
        if isinstance(setup, Problem):
            setup = unknown_setup(names, setup)
        answers = [
            engine.execute(
                name, RunChecks(setup, kafka, config.outage, senders.get(name)), stopping
            )
            for name in (topic.settings.name for topic in topics)
        ]
        stopping.wait(delays.next())
        for answer in wait(answers, timeout=0).done:
            answer.result()  # Raises what went wrong, so that it is logged.
