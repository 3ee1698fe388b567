"""Reads each dead-letter topic as a stream without receivers, and shows it under its receiver."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from exporter.config import Config, StreamConfig
from exporter.features.base import Feature, StreamAccess
from exporter.features.dead_letters.format import DeadLetterFormat
from exporter.metrics.model import of_section
from exporter.model.clock import Instant
from exporter.model.settings import REPORTED_FOR
from exporter.sources.topics import KafkaTopic, feature_topic
from exporter.status.states import source_failure
from exporter.status.views import ReceiverView, Section, StreamView
from exporter.status.wording import duration


class DeadLetterKind(Struct, frozen=True):
    origin_topic: str
    error: str
    count: int


class DeadLettersView(Struct, frozen=True):
    topic: str
    total: int
    held: int | None  # How many the topic still holds.
    last_at: float | None
    kinds: list[DeadLetterKind]


class _Counted(Struct, frozen=True):
    begin: tuple[int, ...]  # What tells where in which log the count began.
    end: int
    letters: int


DEAD_LETTERS = Section[DeadLettersView | None]("dead_letters", None, per_receiver=True)


_METRICS = (
    of_section(
        DEAD_LETTERS, "dead_letters_total", "Dead letters that have arrived.", lambda d: d.total
    ),
    of_section(
        DEAD_LETTERS, "dead_letters", "Dead letters that their topic still holds.", lambda d: d.held
    ),
    of_section(
        DEAD_LETTERS,
        "dead_letter_errors_total",
        "Dead letters by the topic that they came from and their class of error.",
        lambda d: {(kind.origin_topic, kind.error): kind.count for kind in d.kinds},
        "origin_topic",
        "error_class",
    ),
)


def topic_key(stream: str, receiver: str) -> str:
    """The name under which a dead-letter topic is stored. No stream's name can hold a tab."""
    return f"{stream}\t{receiver}"


class DeadLetters(Feature[object, None]):
    name, title = "dead_letters", "Dead letters"
    sections, metrics = (DEAD_LETTERS,), _METRICS

    @staticmethod
    def settings_for(config: Config, stream: StreamConfig) -> object:
        return (
            tuple(each.dead_letter_topic for each in stream.receivers if each.dead_letter_topic)
            or None
        )

    @staticmethod
    def topics(config: Config) -> Iterator[KafkaTopic]:
        for stream in config.streams:
            for receiver in stream.receivers:
                if receiver.dead_letter_topic:
                    yield feature_topic(
                        config,
                        stream,
                        name=topic_key(stream.name, receiver.name),
                        topic=receiver.dead_letter_topic,
                        format=DeadLetterFormat(receiver.group),
                        format_settings=receiver.group,
                        journal_limit=stream.journal_limit,
                        read_all=True,
                    )

    def start(self, now: Instant) -> None:
        self._counted: dict[tuple[str, int], _Counted] = {}  # By ledger and partition.

    def describe(self, view: StreamView, now: Instant) -> StreamView:
        return replace(view, receivers=[self._describe(each, now) for each in view.receivers])

    def _describe(self, view: ReceiverView, now: Instant) -> ReceiverView:
        topic = self.stream.other_stream(topic_key(self.stream.settings.name, view.name))
        if topic is None:
            return view
        ledger, name, warnings = topic.snapshot, topic.settings.topic, list(view.warnings)
        counters = ledger.counters
        if counters.arrived_at and (age := now.monotonic - counters.arrived_at) < REPORTED_FOR:
            warnings.append(
                f"A dead letter arrived in {name} {duration(age)} ago. Read it and send it again."
            )
        if not ledger.is_topic_missing and (failure := source_failure(ledger, now)):
            warnings.append(f"Its dead letters cannot be counted. {failure}")
        letters = DeadLettersView(
            topic=name,
            total=counters.changesets,
            held=self._count_held(topic, now),
            last_at=now.to_wall(counters.arrived_at),
            kinds=[DeadLetterKind(*key, count) for key, (count, _) in counters.operations.items()],
        )
        return DEAD_LETTERS.added_to(replace(view, warnings=warnings), letters)

    def _count_held(self, topic: StreamAccess, now: Instant) -> int | None:
        ledger = topic.snapshot
        if ledger.is_topic_missing:  # Connect and Spring create it with its first dead letter.
            return 0
        polled_at = ledger.poll.began if ledger.poll else ledger.caught_up_at
        if not ledger.logs or now.monotonic - polled_at > ledger.settings.stale_after:
            return None
        held = sum(
            self._count_read(topic, partition) + log.unseen_between(log.start, log.end)
            for partition, log in ledger.logs.items()
        )
        return None if ledger.leaderless and not held else held

    def _count_read(self, topic: StreamAccess, partition: int) -> int:
        """Its own letters in the journal. Only new ones are counted, until the log start moves."""
        log, key = topic.snapshot.logs[partition], (topic.settings.name, partition)
        begin = topic.snapshot.identity.generation, log.truncations, log.start, log.journal_start
        known = self._counted.get(key)
        if known is None or known.begin != begin or known.end > log.journal_end:
            known = _Counted(begin, log.start, 0)
        new = topic.journal.columns(partition, known.end, log.journal_end)
        letters = known.letters + sum(sum(records.are_changes) for records in new)
        self._counted[key] = _Counted(begin, max(known.end, log.journal_end), letters)
        return letters
