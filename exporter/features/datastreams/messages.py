"""Turns the messages of one connection into the ledger's batches."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import compress

from msgspec import Raw

from exporter.formats.changes import read_changes
from exporter.ledger.datastreams.socket_state import PARTITION, Resume
from exporter.ledger.datastreams.sockets import Start
from exporter.ledger.events import Batch
from exporter.ledger.records import Record, Records
from tlsync import Unreadable, goldengate
from tlsync.change import Change

BATCH = 2_000


class Messages:
    def __init__(self, decoder: goldengate.Decoder, start: Start) -> None:
        self.has_change = False
        self._decode, self._epoch = decoder.decode, start.plan.epoch
        self._offset = start.plan.count_from[PARTITION]
        self._resume = start.resume
        self._echoes = start.resume.records if start.resume else 0

    def batches(self, message: bytes | str, now: float) -> Iterator[Batch]:
        try:
            values = self._without_echoes(goldengate.split(message))
        except Unreadable as error:
            record = Record(self._offset, int(now * 1000), len(message), fault=error.reason.value)
            self._offset += 1
            yield Batch(self._epoch, PARTITION, Records.of([record]), self._offset, now)
            return
        for low in range(0, len(values), BATCH):
            yield self._batch(values[low : low + BATCH], now)

    def _without_echoes(self, values: list[Raw]) -> list[Raw]:
        """The service may begin with the saved position's records, or after them."""
        kept: list[Raw] = []
        for index, value in enumerate(values):
            if not (self._echoes and self._resume):
                return kept + values[index:]
            position = None
            with suppress(Unreadable):
                position = self._decode(value).pos
            if position == self._resume.position:
                self._echoes, self.has_change = self._echoes - 1, True
            else:
                self._echoes = 0 if position else self._echoes
                kept.append(value)
        return kept

    def _batch(self, values: list[Raw], now: float) -> Batch:
        now_ms = int(now * 1000)
        offsets = list(range(self._offset, self._offset + len(values)))
        records = Records.unread(offsets, [-1] * len(values), list(map(len, values)))
        _, operations, changes = read_changes(self._decode, records, values, range(len(values)))
        for index in compress(range(len(values)), records.are_changes):
            records.times_ms[index] = min(records.source_times_ms[index] or now_ms, now_ms)
        self._offset += len(records)
        facts = self._epoch, PARTITION, records, self._offset, now, operations, changes
        return Batch(*facts, resume=self._follow(changes))

    def _follow(self, changes: Sequence[object]) -> Resume | None:
        positions = [change.pos for change in changes if isinstance(change, Change) and change.pos]
        if not positions:
            return None
        last, before = positions[-1], self._resume
        count = next((n for n, each in enumerate(reversed(positions)) if each != last), None)
        if count is None:
            count = len(positions) + (before.records if before and before.position == last else 0)
        self._resume, self.has_change = Resume(last, count), True
        return self._resume
