"""Plans each receiver's repair, and starts repairs: when a person asks, or by itself."""

import math
from collections import defaultdict
from typing import Self

from msgspec.structs import replace

from exporter.api.bodies import ListSteps
from exporter.config import Config, StreamConfig
from exporter.core.snapshot import ReceiverSnapshot
from exporter.features.base import Feature
from exporter.features.repair.checklist import Checklist
from exporter.features.repair.plan import Planner, PlanRecovery, can_resume
from exporter.features.repair.routes import add_routes
from exporter.features.repair.settings import RepairSettings
from exporter.features.repair.state import (
    PART,
    Outcome,
    ReadRepair,
    RepairRequest,
    RepairRun,
    RepairState,
    SaveRepair,
    StartRepair,
)
from exporter.features.repair.views import REPAIRING, REPAIRS, RepairRunView, RepairsView
from exporter.features.repair.worker import can_repair, repair_tasks
from exporter.features.vault.views import VAULT
from exporter.formats import FORMATS
from exporter.formats.dialects import Dialect, dialect_of, dialect_of_url
from exporter.metrics.model import of_receiver, of_section
from exporter.model.clock import Instant
from exporter.model.commands import (
    LATE_REPLAY,
    CommandRefused,
    InvalidCommand,
    PlanMoves,
    RecordAction,
)
from exporter.model.settings import REPORTED_FOR
from exporter.status import wording
from exporter.status.views import StreamView

AUTOMATIC = "automatic repair"  # Who it is, in the audit log.
PAGE_AFTER = 300  # Seconds for which an automatic repair keeps the alerts of its gaps back.
FIRST_STEP_WITHIN = 5  # It takes none while the state cannot be used.
AUTOMATIC_WAIT = 3600  # For a step that a person must take.
MAX_IN_A_ROW = 3  # Automatic repairs with no commit between them. Then the cause needs a person.


_METRICS = (
    of_section(
        REPAIRS,
        "repairs_total",
        "Repairs that have ended: `repaired`, `copied` to another topic, `refused` or `failed`.",
        lambda repairs: repairs.totals,
        "outcome",
    ),
    of_section(
        REPAIRS,
        "replayed_records_total",
        "Copies written from the vault.",
        lambda r: r.replayed_records,
    ),
    of_section(
        REPAIRS,
        "repair_failed",
        "1 while an automatic repair has left a gap or a stop behind.",
        lambda repairs: repairs.has_failed if repairs.automatic else None,
    ),
    of_receiver(
        "receiver_repairing",
        "1 while an automatic repair is working on its gaps, for 5 minutes at most.",
        REPAIRING.of,
    ),
)


class Repair(Feature[RepairSettings, RepairState]):
    name, title = "repair", "Repairs"
    commands = (PlanRecovery, ListSteps, StartRepair, ReadRepair, SaveRepair)
    part, sections, metrics = PART, (REPAIRS, REPAIRING), _METRICS
    tasks, add_routes = staticmethod(repair_tasks), staticmethod(add_routes)

    @staticmethod
    def settings_for(config: Config, stream: StreamConfig) -> RepairSettings:
        dialects: dict[str | None, Dialect] = {None: dialect_of(stream.sender)}
        dialects |= {each.name: dialect_of(each.checkpoint) for each in stream.receivers}
        if (hook := stream.repair.resend) and hook.sql:
            dialects[None] = dialect_of_url(hook.sql)
        return RepairSettings(
            dialects,
            can_repair(stream),
            has_vault=stream.vault is not None,
            has_resend_hook=hook is not None,
            automatic=stream.repair.automatic and can_repair(stream),
            delete_records=stream.repair.delete_records,
            reload=FORMATS[stream.format](stream).reload,
        )

    @property
    def ends_gaps_unseen(self) -> bool:
        """An automatic repair takes only seconds, and only revisions show another's replay."""
        settings = self.settings
        return settings.automatic or (settings.has_vault and not self.stream.settings.chained)

    def start(self, now: Instant) -> None:
        self._checklists = defaultdict[str, Checklist](Checklist)  # By receiver.
        self._started_at = now.monotonic
        run = self._running
        is_withdrawn = run and run.request.is_automatic and not self.settings.automatic
        must_finish = run and (run.has_written or run.paused_origins)
        if run and (not self.settings.can_repair or (is_withdrawn and not must_finish)):
            message = "The configuration no longer allows it."
            self._save(replace(run, outcome=Outcome.FAILED, message=message), now)

    def take_over(self, previous: Self) -> None:
        self._checklists = previous._checklists

    def evaluate(self, now: Instant) -> None:
        """In the evaluation that opens a gap, so that no scrape shows it without its repair."""
        if not self.settings.automatic:
            return
        receivers = self.stream.snapshot.receivers
        self.state.tried_gaps &= {gap.id for each in receivers.values() for gap in each.gaps}
        if (run := self.state.run) and run.ended_at:
            own = (receivers[name] for name in run.receivers if name in receivers)
            if any(each.moved_at > run.ended_at for each in own):
                self.state.in_a_row = 0
        due = [name for name, each in receivers.items() if self._is_due(each, now)]
        if due and not self._running:
            self.state.in_a_row += 1
            request = RepairRequest(AUTOMATIC, is_automatic=True, resume=True, wait=AUTOMATIC_WAIT)
            self._begin(request, due, now)

    def execute(self, command: object, now: Instant) -> object:
        match command:
            case StartRepair():
                return self._start_on_request(command, now)
            case ReadRepair():
                return self.state.run
            case SaveRepair():
                return self._save(command.run, now)
        assert isinstance(command, PlanRecovery | ListSteps)
        planner = Planner(self.stream.snapshot, command.receiver, self.settings)
        if isinstance(command, ListSteps) and command.only_acknowledged:
            return list(planner.pass_acknowledged())
        view = self.stream.describe(now).receivers
        gaps = next(each.gaps for each in view if each.name == command.receiver)
        is_in_vault = bool(gaps) and all(gap.in_vault for gap in gaps)
        plan = self.stream.execute(PlanMoves(command.receiver), now)
        recovery = planner.recovery(plan, is_in_vault, self._checklists[command.receiver])
        return recovery.steps if isinstance(command, ListSteps) else recovery

    def describe(self, view: StreamView, now: Instant) -> StreamView:
        if not self.settings.can_repair:
            return view
        state, run, warnings = self.state, self.state.run, list(view.warnings)
        has_failed = run is not None and self._has_failed(run)
        if run and has_failed:
            warnings.append(f"The automatic repair did not finish. {run.message}")
        if (vault := VAULT.of(view)) and vault.has_unfinished_replay and not self._running:
            warnings.append(
                "A replay was cut short, so idempotent groups may hold old values."
                f" To finish it, run: {wording.command('recover', [view.name], '--apply')}"
            )
        recent = (each for each in view.acts if now.wall - each.at < REPORTED_FOR)
        if any(each.action == LATE_REPLAY for each in recent):
            warnings.append(
                "The former leader was writing copies when it lost its lock. If they came after"
                " newer records, idempotent groups hold old values: compare them with the source."
            )
        receivers = view.receivers
        if self.settings.automatic:
            receivers = [REPAIRING.added_to(r, self._is_repairing(r.name, now)) for r in receivers]
        totals = {outcome.value: state.totals.get(outcome, 0) for outcome in Outcome}
        latest = _run_view(run, now) if run else None
        own = RepairsView(
            self.settings.automatic, latest, totals, state.replayed_records, has_failed
        )
        return REPAIRS.added_to(replace(view, receivers=receivers, warnings=warnings), own)

    @property
    def _running(self) -> RepairRun | None:
        run = self.state.run
        return run if run and run.outcome is None else None

    def _start_on_request(self, command: StartRepair, now: Instant) -> int:
        request, ledger = command.request, self.stream.snapshot
        if not self.settings.can_repair or (request.to_topic and not self.settings.has_vault):
            raise CommandRefused("This stream has no vault, so there is nothing to replay from.")
        if request.to_topic == ledger.settings.topic:
            raise InvalidCommand("to_topic is the stream's own topic.")
        if (run := self._running) and not run.needs_person:
            return run.id
        asked = {n: r for n, r in ledger.receivers.items() if command.receiver in (None, n)}
        names = [
            name
            for name, each in asked.items()
            if self._can_be_repaired(each, request) or (request.resume and can_resume(each))
        ]
        vault = VAULT.of(self.stream.describe(now))
        if not names and not (vault and vault.has_unfinished_replay and not request.to_topic):
            raise CommandRefused(_why_nothing(ledger.settings.name, list(asked.values())))
        return self._begin(request, names, now)

    def _begin(self, request: RepairRequest, receivers: list[str], now: Instant) -> int:
        state, ledger, earlier = self.state, self.stream.snapshot, self.state.run
        request = replace(
            request, delete_records=request.delete_records or self.settings.delete_records
        )
        state.run = RepairRun(earlier.id + 1 if earlier else 1, request, receivers, now.monotonic)
        if earlier and earlier.outcome is None:
            state.run = replace(state.run, paused_origins=earlier.paused_origins)
        if earlier and self._is_still_stopped(earlier):  # Its copies need not be written again.
            state.run = replace(
                state.run,
                first_copies=earlier.first_copies,
                replayed_for=earlier.replayed_for,
                needs_each_once=earlier.needs_each_once,
            )
        state.tried_gaps |= {gap.id for name in receivers for gap in ledger.receivers[name].gaps}
        detail = ": ".join(filter(None, (wording.listed(receivers), request.reason)))
        forced = " (forced)" if request.force else ""
        self.stream.execute(RecordAction("repair", None, request.who, detail + forced), now)
        return state.run.id

    def _is_still_stopped(self, run: RepairRun) -> bool:
        """Whether it is unfinished, and none of its receivers has been resumed since."""
        receivers, ended_at = self.stream.snapshot.receivers, run.ended_at or math.inf
        stops = (receivers[name].stops.active for name in run.receivers if name in receivers)
        return run.outcome is not Outcome.REPAIRED and all(s and s.at <= ended_at for s in stops)

    def _save(self, run: RepairRun, now: Instant) -> bool:
        state, saved = self.state, self._running
        if saved is None or saved.id != run.id:
            return False
        state.replayed_records += run.replayed_records - saved.replayed_records
        state.run = replace(run, ended_at=now.monotonic) if run.outcome else run
        if run.outcome:
            state.totals[run.outcome] = state.totals.get(run.outcome, 0) + 1
            if now.monotonic < self.stream.snapshot.held_until:
                state.tried_gaps.clear()  # It gets another try after the hold.
            ended = RecordAction(f"repair {run.outcome}", None, run.request.who, run.message)
            self.stream.execute(ended, now)
        return True

    def _can_be_repaired(self, receiver: ReceiverSnapshot, request: RepairRequest) -> bool:
        return bool(receiver.gaps) and (
            request.to_topic is not None or not any(gap.skips_copies for gap in receiver.gaps)
        )

    def _is_due(self, receiver: ReceiverSnapshot, now: Instant) -> bool:
        """Whether an automatic repair should take it on."""
        gaps = receiver.gaps
        return (
            any(gap.id not in self.state.tried_gaps for gap in gaps)
            and not any(gap.skips_copies or gap.overridden for gap in gaps)
            and not receiver.settings.quiet
            and self.state.in_a_row < MAX_IN_A_ROW
            and now.monotonic >= self.stream.snapshot.held_until
        )

    def _is_repairing(self, name: str, now: Instant) -> bool:
        run, receiver = self._running, self.stream.snapshot.receivers[name]
        if run is None or not run.request.is_automatic or run.needs_person:
            return False
        is_covered = name in run.receivers or self._is_due(receiver, now)
        # A former leader may have started the run just before it was lost.
        waited = now.monotonic - max(run.started_at, self._started_at)
        is_stuck = not run.steps and waited >= FIRST_STEP_WITHIN
        return is_covered and not is_stuck and now.monotonic - run.started_at < PAGE_AFTER

    def _has_failed(self, run: RepairRun) -> bool:
        if not run.request.is_automatic or run.outcome not in (Outcome.REFUSED, Outcome.FAILED):
            return False
        receivers = self.stream.snapshot.receivers
        own = (receivers[name] for name in run.receivers if name in receivers)
        ended_at = run.ended_at or 0
        return any(
            any(gap.opened_at <= ended_at for gap in each.gaps)
            or (each.stops.active is not None and each.stops.active.at <= ended_at)
            for each in own
        )


def _why_nothing(stream: str, receivers: list[ReceiverSnapshot]) -> str:
    if names := [each.settings.name for each in receivers if each.gaps]:
        return (
            f"No copy can repair {wording.listed(names)}, which would skip it. For the plan, run:"
            f" {wording.command('recover', [stream])}"
        )
    return "There is no open gap."


def _run_view(run: RepairRun, now: Instant) -> RepairRunView:
    return RepairRunView(
        id=run.id,
        who=run.request.who,
        automatic=run.request.is_automatic,
        receivers=run.receivers,
        started_at=now.to_wall(run.started_at),
        ended_at=now.to_wall(run.ended_at),
        steps=run.steps,
        needs_person=run.needs_person,
        replayed_records=run.replayed_records,
        outcome=run.outcome,
        message=run.message,
    )
