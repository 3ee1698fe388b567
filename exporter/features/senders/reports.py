"""Shows the library's senders, and passes a repair's request to send again on to an outbox."""

from collections import Counter
from typing import Self

from msgspec.structs import replace

from exporter.config import Config, StreamConfig
from exporter.core.snapshot import InstanceSnapshot
from exporter.features.base import Feature
from exporter.features.senders.routes import add_routes
from exporter.features.senders.views import (
    INSTANCES,
    STATES,
    AskToResend,
    InstanceView,
    ReadResent,
    RecordResent,
    Resent,
)
from exporter.formats import FORMATS
from exporter.metrics.model import Values, of_stream
from exporter.model.clock import Instant
from exporter.status.views import StreamView
from exporter.status.wording import duration
from tlsync.origins import is_outbox
from tlsync.report import Resend

STALLED_AFTER = 120  # Below the time after which a producer gives a record up.
SILENT_AFTER = 60  # A relay may take 30 s to replace another.


def _count_states(stream: StreamView) -> Values:
    counts = Counter(each.state for each in INSTANCES.of(stream))
    return {state: counts[state] for state in STATES} if counts else None


def _count_silent_outboxes(stream: StreamView) -> Values:
    outboxes = [each for each in INSTANCES.of(stream) if each.is_outbox]
    return sum(each.state == "silent" for each in outboxes) if outboxes else None


_METRICS = (
    of_stream(
        "sender_instances",
        "Runs of the library's senders that are not retired yet: `reporting`, `silent`, `ended`,"
        " or `unreported` where only their records are known.",
        _count_states,
        "state",
    ),
    of_stream(
        "silent_outboxes", "Outboxes whose relay has stopped reporting.", _count_silent_outboxes
    ),
)


class SenderReports(Feature[tuple[()], None]):
    name, title = "sender_reports", "The library's senders"
    commands, sections, metrics = (AskToResend, RecordResent, ReadResent), (INSTANCES,), _METRICS
    add_routes = staticmethod(add_routes)

    @staticmethod
    def settings_for(config: Config, stream: StreamConfig) -> tuple[()] | None:
        return () if FORMATS[stream.format].has_sender_library else None

    def start(self, now: Instant) -> None:
        self._started_at = now.monotonic
        self._asked: dict[str, Resend] = {}
        self._answers: dict[str, Resent] = {}

    def take_over(self, previous: Self) -> None:
        self._started_at = previous._started_at
        self._asked, self._answers = previous._asked, previous._answers

    def execute(self, command: AskToResend | RecordResent | ReadResent, now: Instant) -> object:
        match command:
            case AskToResend():
                self._asked, self._answers = dict(command.by_instance), {}
            case RecordResent():
                if (asked := self._asked.get(command.instance)) and asked.id == command.id:
                    del self._asked[command.instance]
                    self._answers[command.instance] = Resent(command.refusal)
        return dict(self._answers)

    def describe(self, view: StreamView, now: Instant) -> StreamView:
        instances, warnings, failures = [], list(view.warnings), []
        for name, instance in self.stream.snapshot.instances.items():
            state = self._state_of(instance, now)
            waited = instance.latest.stalled_seconds if instance.latest else 0
            is_stalled = state == "reporting" and waited >= STALLED_AFTER
            if is_stalled:
                failures.append(
                    f"The sender {name} has had a record for {duration(waited)} that Kafka does not"
                    " take. Its log says why."
                )
            if state == "silent" and is_outbox(name):
                silence = duration(now.monotonic - instance.heard_at)
                warnings.append(
                    f"The relay of {name} has not been heard for {silence}, so its outbox may hold"
                    " records that are not sent. Check that it runs, and can reach the sidecar."
                )
            heard_at, resend = now.to_wall(instance.heard_at), self._asked.get(name)
            own = InstanceView(name, is_outbox(name), state, heard_at, is_stalled, resend)
            instances.append(own)
        failure = " ".join(filter(None, (view.failure, *failures[:1]))) or None
        return INSTANCES.added_to(replace(view, warnings=warnings, failure=failure), instances)

    def _state_of(self, instance: InstanceSnapshot, now: Instant) -> str:
        if instance.latest is None:
            return "unreported"
        if instance.has_ended or instance.latest.is_final:
            return "ended"
        silence = now.monotonic - max(instance.latest.at, self._started_at)
        return "silent" if silence > SILENT_AFTER else "reporting"
