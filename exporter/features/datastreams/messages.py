"""Turns the messages of one connection into batches, numbering records as they arrive."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import compress

from msgspec import Raw

from exporter.features.datastreams.commands import SocketPlan
from exporter.formats.changes import read_changes
from exporter.model.clock import Instant
from exporter.model.events import ARRIVAL_ORDER, Batch, ResumePoint
from exporter.model.records import Record, Records
from tlsync import Unreadable, goldengate
from tlsync.change import Change

BATCH_SIZE = 2_000


class MessageReader:
    def __init__(self, decoder: goldengate.Decoder, plan: SocketPlan) -> None:
        self.has_change = False  # Whether a change has come on this connection.
        self._decode, self._plan_id = decoder.decode, plan.tail.id
        self._offset = plan.tail.new_from[ARRIVAL_ORDER]
        self._resume = plan.resume
        self._expected_repeats = plan.resume.records if plan.resume else 0

    def batches(self, message: bytes | str, now: Instant) -> Iterator[Batch]:
        try:
            values = self._without_repeats(goldengate.split(message))
        except Unreadable as error:
            record = Record(
                self._offset, int(now.wall * 1000), len(message), fault=error.reason.value
            )
            self._offset += 1
            yield Batch(
                self._plan_id, ARRIVAL_ORDER, Records.of([record]), self._offset, now.monotonic
            )
            return
        for low in range(0, len(values), BATCH_SIZE):
            yield self._batch(values[low : low + BATCH_SIZE], now)

    def _without_repeats(self, values: list[Raw]) -> list[Raw]:
        """Drop the saved position's records, which the service may or may not send again."""
        kept: list[Raw] = []
        for index, value in enumerate(values):
            if not (self._expected_repeats and self._resume):
                return kept + values[index:]
            position = None
            with suppress(Unreadable):
                position = self._decode(value).pos
            if position == self._resume.position:
                self._expected_repeats, self.has_change = self._expected_repeats - 1, True
            else:
                self._expected_repeats = 0 if position else self._expected_repeats
                kept.append(value)
        return kept

    def _batch(self, values: list[Raw], now: Instant) -> Batch:
        now_ms = int(now.wall * 1000)
        offsets = list(range(self._offset, self._offset + len(values)))
        records = Records.undecoded(offsets, [-1] * len(values), list(map(len, values)))
        _, operations, changes, _ = read_changes(
            lambda index: self._decode(values[index]), records, range(len(values))
        )
        for index in compress(range(len(values)), records.are_changes):
            records.times_ms[index] = min(records.source_times_ms[index] or now_ms, now_ms)
        self._offset += len(records)
        head = self._plan_id, ARRIVAL_ORDER, records, self._offset, now.monotonic
        return Batch(*head, operations, changes, resume=self._advance_resume_point(changes))

    def _advance_resume_point(self, changes: Sequence[object]) -> ResumePoint | None:
        positions = [change.pos for change in changes if isinstance(change, Change) and change.pos]
        if not positions:
            return None
        last, before = positions[-1], self._resume
        count = next((n for n, each in enumerate(reversed(positions)) if each != last), None)
        if count is None:  # The whole batch has one position, which may have begun in the last.
            count = len(positions) + (before.records if before and before.position == last else 0)
        self._resume, self.has_change = ResumePoint(last, count), True
        return self._resume
