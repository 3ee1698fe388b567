"""The steps that repair a receiver's gaps, and how far they have come."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from exporter.core.control.stops import Enforcement
from exporter.core.snapshot import LedgerSnapshot, ReceiverSnapshot
from exporter.features.repair.checklist import Checklist
from exporter.features.repair.incident import latest_incident
from exporter.features.repair.obstacles import explain_obstacle
from exporter.features.repair.resend_plan import or_nothing, resend_by_hand, resend_points
from exporter.features.repair.settings import RepairSettings
from exporter.features.repair.views import PlanStep, Recovery, StepKind, reset_offset
from exporter.formats import FORMATS
from exporter.formats.dialects import Dialect
from exporter.model.commands import PLACEHOLDER_REASON, Command, MovePlan, ObstacleKind
from exporter.model.gaps import Cause, Gap, GapState
from exporter.model.records import OVERFLOW
from exporter.status import out_of_range, wording
from exporter.status.acknowledged import acknowledged_losses_ahead
from exporter.status.wording import listed
from tlsync import NOTHING
from tlsync.change import UNKNOWN_TABLE
from tlsync.origins import is_of_outbox, is_of_sender

_IF_IT_ASSIGNS = (
    " If it assigns its partitions, as Flink does, end it first,"
    " and start it from the group's offsets."
)
_NO_BRAKE = (
    "It has no brake, so `stop` only puts that on record. End its process by hand: pausing it is"
    " not enough, as Kafka moves no group that has members, and a jammed receiver stays in its own."
)
_SENDER_KEEPS_NOTHING = (
    "A tlsync.Sender keeps no records, so it cannot be asked for them again."
    " A vault or an outbox would hold them."
)
_COPIES, _MOVE = "Get copies of what was lost", "Move the group {} to the copies"


class PlanRecovery(Command[Recovery], frozen=True):
    receiver: str


class Planner:
    def __init__(self, ledger: LedgerSnapshot, receiver: str, settings: RepairSettings) -> None:
        self._ledger, self._receiver = ledger, ledger.receivers[receiver]
        self._format, self._settings = FORMATS[ledger.settings.format], settings
        self._dialect = settings.dialects.get(receiver, Dialect.UNKNOWN)
        self._incident = latest_incident(ledger, self._receiver)

    def recovery(self, plan: MovePlan, is_in_vault: bool, checklist: Checklist) -> Recovery:
        """Brings the checklist up to date."""
        ledger, receiver, settings = self._ledger, self._receiver, self._settings
        gaps = receiver.gaps
        checklist.follow(self._incident)
        has_copies = bool(plan.moves) or plan.has_copies
        if plan.obstacle and plan.obstacle.kind is ObstacleKind.NOT_CAUGHT_UP:
            has_copies |= checklist.has_done(StepKind.COPIES, StepKind.RESEND)
        hopeless = [g for g in gaps if g.skips_copies or not (g.can_be_resent or is_in_vault)]
        if not (is_in_vault or settings.has_resend_hook or has_copies):
            hopeless += [g for g in gaps if is_of_sender(g.origin) and g not in hopeless]
        steps = [] if checklist.steps else list(self._steps_on_record())
        steps += map(_gap_ended, self._incident.ended_gaps)
        steps += (step for gap in hopeless for step in self._give_up(gap))
        if len(hopeless) < len(gaps):
            steps += self._get_copies(plan, is_in_vault, has_copies)
            steps += self._go_to_copies(plan)
        steps += self._restore_offsets()
        steps += self.pass_acknowledged()
        if self._incident.starts:
            steps = [self._stop(checklist.has_done(StepKind.STOP)), *steps, self._resume()]
        checklist.update(steps, receiver, self._incident, has_copies)
        needed = [step for step in checklist.steps if step.needed]
        return Recovery(
            bootstrap=ledger.settings.bootstrap,
            cluster_id=ledger.identity.cluster_id,
            topic=ledger.settings.topic,
            topic_id=ledger.identity.topic_id,
            group=receiver.settings.group,
            gaps=[gap.id for gap in gaps],
            steps=[] if all(step.done for step in needed) else [*needed],
            moves=plan.moves,
            refusal=explain_obstacle(plan.obstacle),
            deletion_refusal=explain_obstacle(plan.deletion_obstacle),
            has_means=settings.has_vault or settings.has_resend_hook,
            can_resume=can_resume(receiver),
            checklist=checklist.steps,
        )

    def pass_acknowledged(self) -> Iterator[PlanStep]:
        """A receiver that checks order halts at a gap, even an acknowledged one."""
        for name, loss in acknowledged_losses_ahead(self._ledger, self._receiver):
            where = "at its start" if loss.after == NOTHING else f"after revision {loss.after}"
            detail = f"It checks order, so it halts {where} until then."
            if self._receiver.reports.is_guarded:  # Any program may report as a guard does.
                detail += " A tlsync.Guard takes this step by itself, once it is not stopped."
            if sql := self._format.skip_gap_sql(self._dialect, name, loss.after, loss.through):
                detail += " Once it stands there, run this in its database while it is down."
                detail += self._dialect.note
            yield PlanStep(
                f"Set its checkpoint for origin {name} to {loss.through}",
                detail + self._format.skip_gap_warning,
                [sql] if sql else [],
                kind=StepKind.CHECKPOINT,
                subject=f"{name} {loss.through}",
            )

    def _restore_offsets(self) -> Iterator[PlanStep]:
        stream, group = self._ledger.settings, self._receiver.settings.group
        offsets = out_of_range.offsets_to_restore(self._ledger, self._receiver)
        if offsets and not self._receiver.gaps:
            yield PlanStep(
                f"Move the group {group} to the start of its queue",
                f"{out_of_range.describe_risk(offsets)} If it has `earliest`, configure"
                " `auto_offset_reset: earliest` instead. Kafka moves only a group with no members.",
                [
                    reset_offset(stream.bootstrap, group, stream.topic, *at)
                    for at in offsets.items()
                ],
                kind=StepKind.RESTORE_OFFSET,
            )

    def _command(self, verb: str, *options: str) -> str:
        names = self._ledger.settings.name, self._receiver.settings.name
        return wording.command(verb, names, *options)

    def _give_up(self, gap: Gap) -> list[PlanStep]:
        ack = self._command("ack", "--gap", gap.id, "--reason", PLACEHOLDER_REASON)
        step = partial(PlanStep, commands=[ack], kind=StepKind.ACKNOWLEDGE, subject=gap.id)
        if gap.origin is None:
            detail = "The sidecar cannot see that the data is whole again."
            return [self._reload(gap), step(f"Acknowledge gap {gap.id}", detail)]
        if is_of_sender(gap.origin) and not gap.skips_copies:
            title = f"Load the data of gap {gap.id} afresh, then acknowledge it"
            return [step(title, _SENDER_KEEPS_NOTHING)]
        detail = (
            "Copies would be skipped as duplicates. Either restore the receiver's data and"
            f" checkpoint to {wording.restore_point(gap.after)} of origin {gap.origin}, and ask for"
            " this plan again; or fix its data by other means, and acknowledge the gap."
        )
        if not self._receiver.settings.has_checkpoint and self._receiver.checkpoint_read_at is None:
            detail += (
                " The sidecar sees a restore only once this receiver's checkpoint is configured."
            )
        return [
            step(
                f"Restore the receiver, or acknowledge gap {gap.id}", detail, kind=StepKind.RESTORE
            )
        ]

    def _reload(self, gap: Gap) -> PlanStep:
        lost, reload, detail = gap.lost, self._settings.reload, ""
        tables = list(lost.row_counts) if lost else []
        if self._ledger.settings.chained:
            detail = "Which changesets went is not known, so none can be asked for again. "
        elif not _is_named_whole(gap) or OVERFLOW in tables:
            carried = {table for table, _ in self._ledger.counters.operations}
            tables += [t for t in sorted(carried) if not any(n.endswith(t) for n in tables)]
            detail = "Not all of what went was read, so take every table of this topic. "
        if {OVERFLOW, UNKNOWN_TABLE} & set(tables):
            detail += "Not every table is known by name: add the others. "
        tables = [table for table in tables if table not in (OVERFLOW, UNKNOWN_TABLE)]
        title = f"Load {listed(tables, 5) or 'the data'} again, for gap {gap.id}"
        commands = reload.commands(f"tlsync-{gap.id}", tables) if tables else []
        return PlanStep(
            title, detail + reload.advice, commands, kind=StepKind.RELOAD, subject=gap.id
        )

    def _stop(self, was_done: bool) -> PlanStep:
        """A stop that is only on record holds nothing, unless the receiver has gone anyway."""
        receiver, enforcement = self._receiver, self._receiver.stops.enforcement
        has_means = receiver.settings.brakes or receiver.reports.is_guarded
        is_gone = receiver.members == 0 and enforcement is Enforcement.REQUESTED
        detail = "It then reads nothing while the stream is being repaired."
        if enforcement not in (None, Enforcement.ENFORCED):
            detail += f" Its stop is on record, but does not hold it ({enforcement})."
        if not has_means:
            detail += f" {_NO_BRAKE}"
        command = self._command("stop", "--reason", "repairing a gap")
        is_done = enforcement is Enforcement.ENFORCED or is_gone
        # One that was resumed to apply the copies must run.
        is_needed = any(not (g.overridden and g.state is GapState.PASSED) for g in receiver.gaps)
        if enforcement and not self._incident.ended_gaps:  # A stop with no gap must hold too.
            is_needed = True
        if not is_needed:  # Kafka moves only an empty group, so a move shows that the stop held.
            was_moved = self._incident.has("stop") and self._incident.has_move
            is_done |= was_done or bool(has_means and was_moved)
        return PlanStep(
            "Stop the receiver",
            detail,
            [] if enforcement else [command],
            is_done,
            kind=StepKind.STOP,
            needed=is_needed or is_done,
        )

    def _resume(self) -> PlanStep:
        stops = self._receiver.stops
        step = PlanStep("Resume the receiver", "", kind=StepKind.RESUME)
        if self._receiver.gaps or stops.active:
            return replace(step, commands=[self._command("resume")])
        if stops.brakes:
            return replace(step, detail="Its stop is lifted, but a brake is not released yet.")
        is_done = self._incident.has("resume")
        return replace(step, done=is_done, needed=is_done)

    def _steps_on_record(self) -> Iterator[PlanStep]:
        """How the gaps were repaired, for a checklist that begins only after that."""
        incident, receiver = self._incident, self._receiver
        repaired = incident.gaps_ended_as(GapState.REPAIRED)
        if receiver.gaps or not repaired:
            return
        if incident.has("replay", "resend"):
            yield PlanStep(_COPIES, "", done=True, kind=StepKind.COPIES)
        elif any(gap.origin and gap.cause is not Cause.SKIPPED for gap in repaired):
            points = {gap.origin or "": or_nothing(gap.after) for gap in repaired}
            yield from resend_by_hand(self._ledger, self._settings, points, is_done=True)
        if incident.has_move:
            yield PlanStep(_MOVE.format(receiver.settings.group), "", done=True, kind=StepKind.MOVE)

    def _get_copies(self, plan: MovePlan, is_in_vault: bool, is_done: bool) -> Iterator[PlanStep]:
        receiver, moves = self._receiver, plan.moves
        # Moves that only go back need no copies: the topic still holds what was skipped.
        if moves and all(move.to_offset <= receiver.cursor[move.partition] for move in moves):
            return
        points = resend_points(receiver, plan)
        if is_in_vault:
            source = "The vault holds all of it"
        elif self._settings.has_resend_hook:
            source = "The sender's hook sends it again"
        elif points and all(map(is_of_outbox, points)):
            source = "The outbox sends it again. First set repair.resend.outbox to true, and reload"
        else:
            yield from resend_by_hand(self._ledger, self._settings, points, is_done)
            return
        detail = f"{source}. This command also takes the steps below, where it can."
        command = self._command("recover", "--apply", "--resume")
        yield PlanStep(_COPIES, detail, [command], is_done, kind=StepKind.COPIES)

    def _go_to_copies(self, plan: MovePlan) -> Iterator[PlanStep]:
        stream, receiver, moves = self._ledger.settings, self._receiver, plan.moves
        group, apply = receiver.settings.group, self._command("recover", "--apply")
        gaps = [gap for gap in receiver.gaps if gap.can_be_resent]
        ahead = [gap for gap in gaps if gap.state is not GapState.PASSED]
        if moves:
            offsets = listed([f"{move.to_offset} of partition {move.partition}" for move in moves])
            by_hand = [
                reset_offset(stream.bootstrap, group, stream.topic, move.partition, move.to_offset)
                for move in moves
            ]
            yield PlanStep(
                f"Move the group {group} to offset {offsets}",
                "From there it misses nothing of any origin. Kafka moves only a group that has no"
                f" members. Use either command.{'' if receiver.has_subscribed else _IF_IT_ASSIGNS}",
                [apply, *by_hand],
                kind=StepKind.MOVE,
            )
        elif not all(self._ledger.chains[gap.origin or ""].multi_partition for gap in ahead):
            yield PlanStep(
                _MOVE.format(group),
                "This finds the offset, once the copies have all arrived. If nothing too new stands"
                " before them, the gap ends by itself.",
                [apply],
                kind=StepKind.MOVE,
            )
        if len(ahead) < len(gaps):
            yield PlanStep(
                "Let it apply the copies",
                "It is idempotent, so its offset need not move. The gap ends once it commits them.",
                [self._command("resume", "--force", "--reason", "applying the copies")],
                kind=StepKind.APPLY,
            )


def _gap_ended(gap: Gap) -> PlanStep:
    title = f"Gap {gap.id} is {gap.state}"
    return PlanStep(title, "", done=True, kind=StepKind.GAP_ENDED, subject=gap.id)


def _is_named_whole(gap: Gap) -> bool:
    """What a gap had lost before an upgrade has no name."""
    if gap.lost is None or gap.lost.unread:
        return False
    offsets = sum(each.last - each.first + 1 for each in gap.lost.offsets)
    return gap.is_of_missing_rows or offsets >= (gap.records or 0)


def ended_since_stop(receiver: ReceiverSnapshot) -> list[Gap]:
    stop = receiver.stops.active
    return [gap for gap in receiver.ended_gaps if stop and (gap.ended_at or 0) >= stop.at]


def can_resume(receiver: ReceiverSnapshot) -> bool:
    states = {gap.state for gap in ended_since_stop(receiver)}
    return not receiver.gaps and states == {GapState.REPAIRED}
