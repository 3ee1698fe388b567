"""Debezium's change events, in JSON or in an encoding of a Schema Registry."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from exporter.config import StreamConfig
from exporter.formats.base import DecodedBatch, Message, Reload, can_decode, headers_of
from exporter.formats.changes import ChangeFormat
from exporter.formats.schema_registry import as_json, names_a_schema, registry_of
from tlsync import Change, debezium
from tlsync.change import Skimmed
from tlsync.debezium.positions import describe_position

_SNAPSHOT_ADVICE = (
    "This signal starts an incremental snapshot. Run it in the source database, on the connector's"
    " signal.data.collection, or send its data through another signal channel. A snapshot sends the"
    " rows that exist now, so it brings back no lost delete: find those by comparing the keys of"
    " both sides."
)


class SnapshotSignal(Reload, frozen=True):
    signal_table: str = ""

    def commands(self, id: str, tables: Sequence[str]) -> list[str]:
        data = json.dumps({"type": "incremental", "data-collections": list(map(_pattern, tables))})
        return [
            f"INSERT INTO {self.signal_table} (id, type, data)"
            f" VALUES ('{id}', 'execute-snapshot', '{data}');"
        ]


class DebeziumFormat(ChangeFormat):
    counts_transactions = True
    decode = staticmethod(debezium.decode)

    def __init__(self, stream: StreamConfig) -> None:
        settings = stream.debezium
        self._prefix, self._registry = settings.added_prefix, registry_of(stream)
        self.may_block = self._registry is not None
        self.reload = SnapshotSignal(_SNAPSHOT_ADVICE, settings.signal_table)
        if not settings.transaction_topic:  # A skim leaves out the row's number in its transaction.
            self.skim = self._skim_encoded if self._registry else debezium.skim

    def read(self, messages: Sequence[Message]) -> DecodedBatch:
        values = [each.value() for each in messages]

        def decode(index: int) -> Change:
            value = as_json(values[index], self._registry)
            return debezium.decode(value, _headers(messages[index]), self._prefix)

        return self._read(messages, values, decode)

    def _skim_encoded(self, value: bytes) -> Skimmed | None:
        if self._registry and names_a_schema(value):
            return self._registry.skim(value)
        return debezium.skim(value)

    def describe_position(self, change: Change, position: int) -> str:
        return describe_position(change.connector, position)

    @staticmethod
    def detects(message: Message) -> bool:
        return can_decode(lambda each: debezium.decode(each.value(), _headers(each)), message)


class Uncountable(NamedTuple):
    reason: str
    remedy: str


def why_uncountable(row: Change) -> Uncountable | None:
    """Why rows like this streamed one cannot be held against their transaction's count."""
    if row.is_flattened:
        return Uncountable(
            "The rows are flattened, by a transform that also drops events which Debezium counts.",
            "Flatten them in the sink connector instead.",
        )
    if row.transaction is None and row.connector != "mongodb":  # There, most writes have none.
        return Uncountable(
            "The rows name no transaction.",
            "Give the connector provide.transaction.metadata=true, and the stream"
            " debezium.transaction_topic.",
        )
    return None


def _headers(message: Message) -> Iterator[tuple[str, bytes | None]]:
    """Lazy, since only a flattened row needs them."""
    yield from headers_of(message)


def _pattern(table: str) -> str:
    """Debezium takes regular expressions. A dot also stands for what SQL or JSON would escape."""
    name = re.sub(r"\W", ".", table, flags=re.ASCII)
    return name if "." in table else f".+[.]{name}"
