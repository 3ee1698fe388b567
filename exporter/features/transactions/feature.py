"""Feeds a stream's rows and its transactions' boundaries to the counts, and tells the ledger."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from exporter.config import Config, StreamConfig
from exporter.core.snapshot import LedgerSnapshot
from exporter.features.base import Feature, StreamAccess
from exporter.features.transactions.boundaries import BoundaryFormat
from exporter.features.transactions.counts import MAX_ENDED, OUTCOMES, End, Key, Verdict
from exporter.features.transactions.state import PART, ReadLog, TransactionsState
from exporter.formats.changes import STREAMED_ROWS
from exporter.formats.debezium import why_uncountable
from exporter.formats.schema_registry import registry_of
from exporter.metrics.model import of_section
from exporter.model.clock import Instant
from exporter.model.events import Batch
from exporter.model.records import is_unreadable
from exporter.model.settings import REPORTED_FOR
from exporter.sources.topics import KafkaTopic, feature_topic
from exporter.status.states import source_failure
from exporter.status.views import Section, StreamView
from exporter.status.wording import counted, unreadable_advice
from tlsync import Change

KEPT_BOUNDARIES = 1_000_000  # Of each partition, for a stream whose own topic is read more slowly.
BOUNDARIES_PER_TURN = 50_000
MAX_TABLES = 5_000

# These send an END only with the next transaction's first row.
_END_LATE = ("sqlserver", "db2", "mongodb")


class TransactionsView(Struct, frozen=True):
    topic: str
    totals: dict[str, int]
    waiting: int  # For their END, or for rows.


TRANSACTIONS = Section[TransactionsView | None]("transactions", None)

_METRICS = (
    of_section(
        TRANSACTIONS,
        "transactions_total",
        "Source transactions, once for each of the stream's tables in them: `complete`, with rows"
        " `missing`, or `unchecked`.",
        lambda transactions: transactions.totals,
        "outcome",
    ),
)


def topic_key(config: Config, stream: StreamConfig) -> str | None:
    """The name under which its transaction topic is stored. No stream's name can hold a tab."""
    topic, cluster = stream.debezium.transaction_topic, config.kafka_for(stream)
    return f"\t{cluster['bootstrap.servers']}\t{topic}" if topic else None


class Transactions(Feature[str, TransactionsState]):
    """Its settings are the key of its transaction topic."""

    name, title = "transactions", "Debezium's transactions"
    part, sections, metrics = PART, (TRANSACTIONS,), _METRICS
    settings_for = staticmethod(topic_key)

    @staticmethod
    def topics(config: Config) -> Iterable[KafkaTopic]:
        topics: dict[str, KafkaTopic] = {}
        for stream in config.streams:
            if (key := topic_key(config, stream)) and key not in topics:
                topics[key] = feature_topic(
                    config,
                    stream,
                    name=key,
                    topic=stream.debezium.transaction_topic or "",
                    format=BoundaryFormat(registry_of(stream)),
                    format_settings=stream.schema_registry,
                    keeps_last=KEPT_BOUNDARIES,
                )
        return topics.values()

    def start(self, now: Instant) -> None:
        if self.state.topic != self.settings:
            self.state = TransactionsState(self.settings)
        self._now, self._is_compacted = now, True  # Until a poll says otherwise.
        self._writable_since = now.monotonic
        self._without_end: list[Key] = []
        # By default a connector names this topic PREFIX.transaction, and a table's PREFIX.TABLE.
        stream = self.stream.settings
        prefix = (stream.transaction_topic or "").rpartition(".")[0] + "."
        if stream.topic.startswith(prefix):
            self.state.tables.add(stream.topic.removeprefix(prefix))

    def on_records(self, batch: Batch) -> None:
        state, counts, records = self.state, self.state.counts, batch.records
        self._note_unread_records(batch)
        numbers, first_sent_ms = defaultdict[Key, list[int]](list), dict[Key, int]()
        for change, fault, sent_ms in zip(
            batch.changes, records.faults, records.times_ms, strict=True
        ):
            if is_unreadable(fault):
                counts.note_uncounted(sent_ms)
            elif isinstance(change, Change) and (key := self._note_change(change, sent_ms)):
                assert change.transaction is not None
                numbers[key].append(change.transaction.number)
                first_sent_ms.setdefault(key, sent_ms)
        for key, own in numbers.items():
            self._tell_ledger(counts.add_rows(key, own, first_sent_ms[key], batch.at))
        if (topic := self.stream.other_stream(state.topic)) and counts.unended:
            self._read_boundaries(topic, batch.at)
        counts.keep_within_limit()

    def evaluate(self, now: Instant) -> None:
        ledger, counts, self._now = self.stream.snapshot, self.state.counts, now
        if ledger.poll and ledger.poll.compacted is not None:
            self._is_compacted = ledger.poll.compacted
        self._note_unread_records(None)
        if not _takes_writes(ledger):
            self._writable_since = now.monotonic
        topic = self.stream.other_stream(self.state.topic)
        if topic is None or not self._has_baseline(ledger):
            return
        self._read_boundaries(topic, now.monotonic)
        late_after, boundaries = ledger.settings.late_after, topic.snapshot
        boundaries_read_at = (
            now.monotonic if boundaries.is_topic_missing else boundaries.complete_at
        )
        idle_since = min(ledger.complete_at, boundaries_read_at) - late_after
        if idle_since < self._writable_since:
            return
        can_count = self.state.why_uncountable is None
        self._tell_ledger(list(counts.judge(idle_since, now.monotonic, can_count)))
        if self.state.boundaries.has_read_all(topic.journal):
            counts.forget_unended(idle_since)
            self._without_end = counts.without_end(idle_since)

    def describe(self, view: StreamView, now: Instant) -> StreamView:
        counts, name = self.state.counts, self.stream.settings.transaction_topic or ""
        totals = {outcome: counts.totals.get(outcome, 0) for outcome in OUTCOMES}
        own = TransactionsView(name, totals, len(counts.unended) + len(counts.ended))
        warnings = [*view.warnings, *islice(self._warnings(name, now), 1)]
        return TRANSACTIONS.added_to(replace(view, warnings=warnings), own)

    def _note_change(self, change: Change, sent_ms: int) -> Key | None:
        """Returns its key, if it is a row that a transaction counts."""
        state, table = self.state, change.full_table
        if change.op not in STREAMED_ROWS and not change.is_flattened:
            return None
        why = why_uncountable(change)
        state.why_uncountable, state.connector = why and " ".join(why), change.connector
        if why or (table not in state.tables and len(state.tables) >= MAX_TABLES):
            state.counts.note_uncounted(sent_ms)
            return None
        if table not in state.tables:
            state.tables.add(table)
            read_ms = state.boundaries.last_sent_ms.values()
            state.counts.skipped_sent_ms = max([state.counts.skipped_sent_ms, *read_ms])
        if 0 < (change.source_ms or 0) < state.counts.judged.forgotten_ms:
            # A copy from the vault brings no END, and its transaction may be forgotten.
            state.counts.skipped_sent_ms = max(state.counts.skipped_sent_ms, sent_ms)
        return (change.transaction.id, table) if change.transaction else None

    def _note_unread_records(self, batch: Batch | None) -> None:
        """Those that went before the tail came to them, or came while this check was off."""
        if (plan := self.stream.tail_plan) is None:
            return
        for partition, log in self.stream.journal.logs.items():
            now = ReadLog(plan.topic_generation, log.truncations, log.journal_end, log.count)
            before = self.state.logs.get(partition, replace(now, end=0, records=0))
            given = len(batch.records) if batch and batch.partition == partition else 0
            is_whole = now == replace(before, end=now.end, records=before.records + given)
            has_holes = self._is_compacted and now.end - before.end > given
            if not is_whole or has_holes or log.unseen_between(before.end, now.end):
                sent_ms = batch.records.times_ms if batch else []
                self.state.counts.note_uncounted(max([int(self._now.wall * 1000), *sent_ms]))
            self.state.logs[partition] = now

    def _has_baseline(self, ledger: LedgerSnapshot) -> bool:
        """At a first start, it checks what some receiver has yet to read, if it has all of that."""
        counts, receivers = self.state.counts, ledger.receivers.values()
        if counts.baseline_sent_ms is None and ledger.caught_up_at:
            queued = [each.queue.oldest_at for each in receivers if each.queue.oldest_at]
            oldest_ms = int(min([self._now.wall, *queued]) * 1000)
            counts.baseline_sent_ms = max(oldest_ms, counts.uncounted_sent_ms)
            counts.skipped_sent_ms = max(counts.skipped_sent_ms, counts.baseline_sent_ms - 1)
        return counts.baseline_sent_ms is not None

    def _read_boundaries(self, topic: StreamAccess, now: float) -> None:
        counts, cursor, tables = self.state.counts, self.state.boundaries, self.state.tables
        if topic.tail_plan is None or counts.baseline_sent_ms is None:
            return
        if len(counts.ended) >= MAX_ENDED:
            return
        cursor.follow(topic.journal, topic.tail_plan.topic_generation)
        for boundary, previous_ms in islice(cursor.read(topic.journal), BOUNDARIES_PER_TURN):
            counts.ended_at = now
            if not (boundary.transaction and boundary.row_counts):
                continue
            source_ms = max(0, boundary.source_ms or 0)
            if cursor.has_skipped:  # Those before it may come again, without their first rows.
                counts.judged.forgotten_ms = max(counts.judged.forgotten_ms, source_ms - 1)
                cursor.has_skipped = False
            for table in tables.intersection(boundary.row_counts):
                end = End(boundary.row_counts[table], source_ms, boundary.sent_ms, previous_ms)
                counts.add_end((boundary.transaction, table), end, now)
            if len(counts.ended) >= MAX_ENDED:
                return

    def _tell_ledger(self, verdicts: list[Verdict]) -> None:
        for verdict in verdicts:
            self.stream.apply(verdict)

    def _warnings(self, name: str, now: Instant) -> Iterator[str]:
        """The likeliest cause comes first."""
        state, topic = self.state, self.stream.other_stream(self.state.topic)
        unchecked = "Its transactions cannot be checked."
        if state.why_uncountable:
            yield f"{unchecked} {state.why_uncountable}"
        if topic is None:
            return
        boundaries, invalid = topic.snapshot, topic.snapshot.counters.last_invalid
        # Connect creates the topic with its first transaction.
        is_due = state.counts.unended or not boundaries.is_topic_missing
        if is_due and (failure := source_failure(boundaries, now)):
            yield f"{unchecked} {failure}"
        if invalid and now.monotonic - invalid.at < REPORTED_FOR:
            yield (
                f"{unchecked} The record at offset {invalid.offset} of {name} is no BEGIN and no"
                f" END ({invalid.reason}). {unreadable_advice(invalid.reason)}"
            )
        ids = list(
            dict.fromkeys(key[0] for key in self._without_end if key in state.counts.unended)
        )
        if ids := ids[:-1] if state.connector in _END_LATE else ids:
            others = f", nor for {counted(len(ids) - 1, 'other')}" if ids[1:] else ""
            yield (
                f"No END has come on {name} for transaction {ids[0]}{others}, so a lost row would"
                " go unnoticed. Check that the connector runs, and writes its transactions there."
            )


def _takes_writes(ledger: LedgerSnapshot) -> bool:
    """While a partition may refuse them, the connector keeps its rows and tries again."""
    layouts = ledger.poll.layouts.values() if ledger.poll else ()
    is_replicated = all(each.in_sync >= min(2, len(each.replicas)) for each in layouts)
    return is_replicated and not ledger.source_failure and not ledger.leaderless
