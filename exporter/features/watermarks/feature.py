"""Keeps each receiver's watermark and full load, and says what holds them back."""

import threading
from collections.abc import Iterator
from functools import partial
from typing import Self

from flask import Blueprint, Response
from msgspec import Struct
from msgspec.structs import replace

from exporter.api.bodies import ReasonBody
from exporter.api.gateway import RECEIVER, CommandGateway, json_response, read_body, reason_of
from exporter.config import Config, ConfigError, DatabaseConfig, FullLoadConfig, StreamConfig
from exporter.core.snapshot import ReceiverSnapshot
from exporter.features.base import Feature
from exporter.features.changes.feature import ChangeStatistics
from exporter.features.senders.feature import Senders
from exporter.features.watermarks.idle import IdleEvidence
from exporter.features.watermarks.load_query import LoadQuery
from exporter.features.watermarks.loads import Loads, LoadSettings
from exporter.features.watermarks.reports import sent_through
from exporter.features.watermarks.state import PART, WatermarksState
from exporter.features.watermarks.views import (
    COMPLETENESS,
    MAX_REPORTED_TABLES,
    Completeness,
    LoadReportBody,
)
from exporter.features.watermarks.watermark import Inputs, Watermark
from exporter.formats import FORMATS
from exporter.metrics.model import of_receiver, of_records
from exporter.model.clock import Instant
from exporter.model.commands import Command, CommandRefused, RecordAction
from exporter.model.events import Batch, Problem
from exporter.status import wording
from exporter.status.states import source_problem
from exporter.status.views import ReceiverView, Section, StreamView
from exporter.workers import EngineClient, StreamClient, Task

LATE_CHANGES = Section("late_changes", 0)

_WHY_HELD = {  # By the cause of the lowest bound.
    "queued": "{receiver} has yet to commit what waits in {where}.",
    "unconfirmed": "{receiver} is not yet known to have the latest changesets of {where}.",
    "late": "{receiver} has yet to commit a change in {where} that came far out of order.",
    "unread": "The sidecar has yet to read the latest records of {where}.",
    "transaction": "An open transaction hides the latest records of {where}.",
    "sender": "The sender has unsent work, so {where} is not taken to be idle.",
    "idle": "Nothing later has come from {where}. It needs a later change, a heartbeat that"
    " carries source time, or the setting watermark.idle_after.",
    "timeless": "No source time is known for {where}. It needs a change or a heartbeat that"
    " carries one, or the setting watermark.idle_after.",
    "assumed": "Nothing has come from {where} lately, so it is taken to be complete but for the"
    " last {idle_after}.",
    "future": "The latest source time of {where} lies in the future. Check the source's clock, and"
    " the zone that is set for its format.",
    "sources": "The topic mixes several source databases, whose times cannot be told apart. Give"
    " each a topic of its own.",
}


class WatermarkSettings(Struct, frozen=True):
    disorder: float = 0
    idle_after: float | None = None
    loads: dict[str, LoadSettings] = {}  # By receiver.
    watches_sender: bool = False


class Vouch(Command[None], frozen=True):
    """Let the watermark pass the blind spots that hold it now."""

    receiver: str
    who: str
    reason: str


class ReportLoads(Command[None], frozen=True):
    receiver: str
    tables: list[str]
    is_done: bool


class RecordLoadQuery(Command[None], frozen=True):
    receiver: str
    answer: dict[str, int] | Problem


def _pending_tables(receiver: ReceiverView) -> int | None:
    load = COMPLETENESS.of(receiver).full_load
    return None if load.is_done is None else len(load.pending)


_METRICS = (
    of_receiver(
        "watermark_timestamp_seconds",
        "The source time through which the receiver has every change. Absent while unknown.",
        lambda r: COMPLETENESS.of(r).watermark,
    ),
    of_receiver(
        "full_load_pending_tables",
        "Tables whose first full load the receiver does not have yet. Absent while unknown.",
        _pending_tables,
    ),
    of_records(
        "late_changes_total",
        "Changes whose source time was further out of order than watermark.disorder allows.",
        LATE_CHANGES.of,
    ),
)


class Watermarks(Feature[WatermarkSettings, WatermarksState]):
    name, title = "watermarks", "Completeness"
    part, sections, metrics = PART, (COMPLETENESS, LATE_CHANGES), _METRICS
    commands = (Vouch, ReportLoads, RecordLoadQuery)

    @staticmethod
    def settings_for(config: Config, stream: StreamConfig) -> WatermarkSettings:
        loads = {
            each.name: LoadSettings(tuple(load.tables), has_query=load.sql is not None)
            for each in stream.receivers
            if (load := each.full_load)
        }
        own, watches_sender = stream.watermark, Senders.settings_for(config, stream) is not None
        return WatermarkSettings(own.disorder, own.idle_after, loads, watches_sender)

    @staticmethod
    def tasks(config: Config) -> Iterator[Task]:
        for index, stream in enumerate(config.streams):
            for number, receiver in enumerate(stream.receivers):
                load = receiver.full_load
                if load and (query := _load_query(load, f"streams[{index}].receivers[{number}]")):
                    run = partial(_poll_loads, query, stream.name, receiver.name, load.interval)
                    yield Task(f"full load {stream.name}\t{receiver.name}", load, run)

    @staticmethod
    def add_routes(routes: Blueprint, gateway: CommandGateway) -> None:
        @routes.get(f"{RECEIVER}/completeness")
        def completeness(stream: str, name: str) -> Response:
            gateway.require_state()
            return json_response(COMPLETENESS.of(gateway.receiver(stream, name)))

        @routes.post(f"{RECEIVER}/vouch")
        def vouch(stream: str, name: str) -> Response:
            who, body = gateway.tokens.require("operate"), read_body(ReasonBody)
            gateway.receiver(stream, name)
            gateway.execute(stream, Vouch(name, who, reason_of(body)))
            return gateway.answer(f"The watermark of {name} may pass its blind spots.")

        @routes.post(f"{RECEIVER}/full-load")
        def full_load(stream: str, name: str) -> Response:
            gateway.tokens.require("report")
            body = read_body(LoadReportBody)
            gateway.receiver(stream, name)
            gateway.execute(stream, ReportLoads(name, body.tables, body.done))
            detail = COMPLETENESS.of(gateway.receiver(stream, name)).full_load.detail
            return gateway.answer(f"Noted {wording.counted(len(body.tables), 'table')}. {detail}")

    def start(self, now: Instant) -> None:
        state, names = self.state, [each.name for each in self.stream.settings.receivers]
        state.watermarks = {name: state.watermarks.get(name) or Watermark() for name in names}
        state.loads = {name: state.loads.get(name) or Loads() for name in names}
        self._is_measurable = FORMATS[self.stream.settings.format].decodes_records
        self._evaluated_at, self._idle = now, IdleEvidence(now)

    def take_over(self, previous: Self) -> None:
        self._idle = previous._idle

    def on_records(self, batch: Batch) -> None:
        if plan := self.stream.tail_plan:
            first, wall = batch.records.offsets[0], self._evaluated_at.to_wall(batch.at)
            records = self.stream.journal.records(batch.partition, first, batch.next_offset)
            disorder = self.settings.disorder
            self.state.late_events.add(batch, records, disorder, plan.topic_generation, wall)

    def evaluate(self, now: Instant) -> None:
        self._evaluated_at = now
        ledger, journal, state = self.stream.snapshot, self.stream.journal, self.state
        current = [receiver for receiver in ledger.receivers.values() if receiver.is_current]
        if not current or not self._is_measurable:
            return
        for partition, log in ledger.logs.items():
            state.late_events.forget_before(partition, log.start)
        state.late_events.forget_retired(ledger.chains)
        changes = self.stream.state_of(ChangeStatistics)
        has_many_sources = len({source for source, _ in changes.tables}) > 1
        sender = self.stream.state_of(Senders) if self.settings.watches_sender else None
        self._idle.update_sender(ledger, sender, now)
        self._idle.update_clock(max(state.late_events.latest_ms.values(), default=0), now)
        shared = (
            state.late_events,
            has_many_sources,
            self.settings.disorder,
            self.settings.idle_after,
            self._idle,
            sent_through(ledger.instances),
        )
        for receiver in current:
            name = receiver.settings.name
            state.watermarks[name].update(Inputs(ledger, receiver, journal, *shared, now))
            state.loads[name].update_marks(ledger, changes, now.monotonic)
            if not state.watermarks[name].is_frozen:
                state.loads[name].finish_committed(journal, receiver.cursor)

    def execute(self, command: Vouch | ReportLoads | RecordLoadQuery, now: Instant) -> None:
        loads = self.state.loads[command.receiver]
        match command:
            case Vouch():
                self._vouch(command, now)
            case ReportLoads():
                reported = loads.reported | {t.casefold(): command.is_done for t in command.tables}
                if len(reported) > MAX_REPORTED_TABLES:
                    raise CommandRefused(
                        f"No more than {MAX_REPORTED_TABLES:,} tables can be reported."
                    )
                loads.reported = reported
            case RecordLoadQuery(answer=Problem() as problem):
                loads.queried, loads.query_problem = None, str(problem)
            case RecordLoadQuery(answer=dict() as tables):
                loads.queried = {table: bool(is_done) for table, is_done in tables.items()}
                loads.query_problem = None

    def describe(self, view: StreamView, now: Instant) -> StreamView:
        receivers = [
            COMPLETENESS.added_to(each, self._completeness(each.name, now))
            for each in view.receivers
        ]
        return LATE_CHANGES.added_to(
            replace(view, receivers=receivers), self.state.late_events.total
        )

    def _vouch(self, command: Vouch, now: Instant) -> None:
        spots = self.state.watermarks[command.receiver].blind_spots
        if not command.reason:
            raise CommandRefused("Vouching needs a reason.")
        if not spots.holding:
            raise CommandRefused(f"No blind spot holds the watermark of {command.receiver}.")
        kinds = ", ".join(dict.fromkeys(spot.reason for spot in spots.holding))
        spots.vouch()
        reason = f"blind spot ({kinds}): {command.reason}"
        self.stream.execute(RecordAction("vouch", command.receiver, command.who, reason), now)

    def _completeness(self, name: str, now: Instant) -> Completeness:
        receiver, watermark = self.stream.snapshot.receivers[name], self.state.watermarks[name]
        unknown = self._why_unknown(receiver, now)
        is_after_1970 = (watermark.through_ms or 0) > 0  # An earlier time may fit into no calendar.
        through_ms = watermark.through_ms if is_after_1970 and not unknown else None
        if receiver.gaps:
            repair = wording.command("recover", (self.stream.settings.name, name))
            held_by = f"Gap {receiver.gaps[0].id} is open. `{repair}` shows the repair."
        elif receiver.has_copies_to_apply and not unknown:
            held_by = "It has yet to apply the copies of a replay."
        else:
            held_by = unknown or self._why_held(name, watermark, now)
        return Completeness(
            watermark=through_ms / 1000 if through_ms else None,
            held_by=held_by,
            is_assumed=watermark.is_assumed and through_ms is not None,
            is_measurable=self._is_measurable,
            has_gap=bool(receiver.gaps),
            full_load=self.state.loads[name].describe(
                self.settings.loads.get(name), self.stream.state_of(ChangeStatistics)
            ),
        )

    def _why_unknown(self, receiver: ReceiverSnapshot, now: Instant) -> str | None:
        ledger = self.stream.snapshot
        if not self._is_measurable:
            format = ledger.settings.format
            return f"The stream's format is {format}, so no source time is read. Set its format."
        if problem := source_problem(ledger, now):
            return problem
        if leaderless := ledger.leaderless:
            return f"Partition {leaderless[0]} has no leader."
        if receiver.group_problem:
            return f"The group's commits cannot be read: {receiver.group_problem}"
        if receiver.settings.has_checkpoint and receiver.checkpoint_problem:
            return f"The receiver's checkpoint cannot be read: {receiver.checkpoint_problem}"
        return None if receiver.is_current else "The sidecar is finding its place in the topic."

    def _why_held(self, name: str, watermark: Watermark, now: Instant) -> str:
        if spots := watermark.blind_spots.holding:
            vouch = wording.command("vouch", (self.stream.settings.name, name))
            summary = wording.blind_spot_summary(spots[0])
            return f"{summary} If nothing is missing, say so: `{vouch}`."
        if watermark.is_frozen or (bound := watermark.lowest_bound) is None:
            return "The sidecar has yet to read all of the topic, and to check it for gaps."
        partition, cause = f"partition {bound.partition}", bound.cause
        if cause == "reported":
            if bound.origin is None:
                return "Every sender has ended, and no new one has reported."
            return f"The sender {bound.origin} has reported no later time."
        if cause in ("assumed", "idle", "timeless"):
            log = self.stream.snapshot.logs.get(bound.partition)
            if log and log.unstable:
                cause = "transaction"
            elif self._idle.waiting_since < now.monotonic:
                cause = "sender"
        return _WHY_HELD[cause].format(
            receiver=name,
            where=partition if bound.origin is None else f"origin {bound.origin} on {partition}",
            idle_after=wording.duration(self.settings.idle_after or 0),
        )


def _load_query(load: FullLoadConfig, key: str) -> LoadQuery | None:
    if load.sql is None:
        return None
    try:
        return LoadQuery(DatabaseConfig(sql=load.sql, query=load.query))
    except ValueError as error:
        raise ConfigError(f"{key}.full_load.sql: {error}") from None


def _poll_loads(
    query: LoadQuery,
    stream: str,
    receiver: str,
    interval: float,
    engine: EngineClient,
    stopping: threading.Event,
) -> None:
    while not stopping.is_set():
        StreamClient(engine, stream, stopping).execute(RecordLoadQuery(receiver, query.read()))
        stopping.wait(interval)
