"""Fails /health for a sender that has work and sends none, which the topic cannot show."""

from collections.abc import Iterator
from functools import partial
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from exporter.config import Config, StreamConfig
from exporter.features.base import Feature
from exporter.features.senders.progress import PART, ProgressQuery, SenderProgress, Wait
from exporter.features.senders.views import INSTANCES
from exporter.metrics.model import of_section, of_stream
from exporter.model.clock import Instant
from exporter.model.commands import Command
from exporter.model.events import Problem
from exporter.status.views import ReceiverView, Section, State, StreamView
from exporter.status.wording import duration
from exporter.workers import StreamClient, Task


class SenderSettings(Struct, frozen=True):
    stall_after: float
    is_toplogic: bool = True  # Its progress is read from TopLogic's tables.


class RecordProgress(Command[None], frozen=True):
    at: float  # When the reading began.
    answer: SenderProgress | Problem


class SenderView(Struct, frozen=True):
    position: str
    latest: str
    waiting_seconds: float
    stalled: bool
    paused: bool | None


SENDER = Section[SenderView | None]("sender", None)


def _is_stalled(stream: StreamView) -> bool | None:
    known = [each.stalled for each in INSTANCES.of(stream) if each.state == "reporting"]
    known += [sender.stalled] if (sender := SENDER.of(stream)) else []
    return any(known) if known else None


_METRICS = (
    of_stream(
        "sender_stalled",
        "1 once the sender has had work for `sender.stall_after` without moving, or one of the"
        " library's for 2 minutes. Absent while neither its database nor a report says.",
        _is_stalled,
    ),
    of_section(
        SENDER,
        "sender_waiting_seconds",
        "How long it has had work without moving. 0 while it has none.",
        lambda sender: sender.waiting_seconds,
    ),
    of_section(
        SENDER, "sender_paused", "1 while TopLogic's task is paused.", lambda sender: sender.paused
    ),
)


class Senders(Feature[SenderSettings, Wait]):
    name, title = "senders", "Senders"
    part, commands, sections, metrics = PART, (RecordProgress,), (SENDER,), _METRICS

    @staticmethod
    def settings_for(config: Config, stream: StreamConfig) -> SenderSettings | None:
        sender = stream.sender
        # `tlsync scan` reads all of a stream, and judges only what the topic holds.
        if sender is None or sender.stall_after is None or stream.read_all:
            return None
        if sender.progress_query:
            return SenderSettings(sender.stall_after, is_toplogic=False)
        return None if sender.query else SenderSettings(sender.stall_after)

    @staticmethod
    def tasks(config: Config) -> Iterator[Task]:
        for stream in config.streams:
            if stream.sender and Senders.settings_for(config, stream):
                run = partial(_poll, ProgressQuery(stream.sender), config.poll_interval)
                settings = stream.sender, config.poll_interval
                yield Task.of_stream(stream.name, f"sender {stream.name}", settings, run)

    def start(self, now: Instant) -> None:
        self._started_at = now.monotonic
        self._reading: RecordProgress | None = None

    def take_over(self, previous: Self) -> None:
        self._started_at, self._reading = previous._started_at, previous._reading

    def execute(self, command: RecordProgress, now: Instant) -> None:
        self._reading = command
        if isinstance(command.answer, SenderProgress):
            self.state.update(command.answer, command.at)

    def describe(self, view: StreamView, now: Instant) -> StreamView:
        reading = self._reading
        age = now.monotonic - (reading.at if reading else self._started_at)
        if age > self.stream.settings.stale_after:
            return _unknown(view, f"its database has not answered for {duration(age)}.")
        if reading is None:
            return view
        if isinstance(progress := reading.answer, Problem):
            return _unknown(view, self._explain(progress))

        waited = self.state.seconds_until(reading.at)
        is_stalled = progress.has_work and waited >= self.settings.stall_after
        if progress.has_work:
            view = replace(view, receivers=[_not_up_to_date(each) for each in view.receivers])
        if is_stalled:
            failures = view.failure, self._stall(progress, waited)
            view = replace(view, failure=" ".join(filter(None, failures)))
        revisions = str(progress.position), str(progress.latest)
        return SENDER.added_to(view, SenderView(*revisions, waited, is_stalled, progress.is_paused))

    def _explain(self, problem: Problem) -> str:
        if not self.settings.is_toplogic:
            return problem.message
        return (
            f"{problem.message} This check needs SELECT on the tables TL_PROPERTIES and REVISION."
            " To go without it, set sender.stall_after to null."
        )

    def _stall(self, progress: SenderProgress, waited: float) -> str:
        cause = "Read its log: a changeset may be over Kafka's size limit, or it may be paused."
        if progress.is_paused:
            cause = "Its task KafkaProducerTask is paused. Let it run again."
        elif self.settings.is_toplogic:
            cause = (
                "Its task is not marked as paused. Read its log: the next changeset may be over"
                " the topic's max.message.bytes or the sender's max.request.size, the sender may"
                " not reach Kafka, or it may be down."
            )
        return (
            f"The sender has had work for {duration(waited)} and has sent none: it stands at"
            f" {max(progress.position, 0)}, and has work through {progress.latest}. {cause}"
        )


def _unknown(view: StreamView, reason: str) -> StreamView:
    warning = f"Whether the sender has unsent work is not known: {reason}"
    return replace(view, warnings=[*view.warnings, warning])


def _not_up_to_date(receiver: ReceiverView) -> ReceiverView:
    if receiver.state is not State.OK or receiver.queue.depth:
        return receiver
    return replace(receiver, detail="It has all that was sent, but the sender has unsent work.")


def _poll(query: ProgressQuery, interval: float, client: StreamClient) -> None:
    for began, answer in client.poll(query.read_progress, interval):
        client.execute(RecordProgress(began, answer))
