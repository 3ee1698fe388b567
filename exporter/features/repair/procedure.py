"""One repair, from the stop to the resume.

Each step looks at what is still to do, and is safe to repeat. So after a crash the repair simply
runs again. A receiver is resumed only once the ledger says that it misses nothing.
"""

from contextlib import ExitStack, suppress

from exporter.core.snapshot import ReceiverSnapshot
from exporter.features.repair import groups
from exporter.features.repair.errors import Interrupted, RepairError
from exporter.features.repair.from_vault import NotCovered, VaultReplay
from exporter.features.repair.offsets import has_halted, is_being_stopped, moves_due, try_moves
from exporter.features.repair.plan import ended_since_stop
from exporter.features.repair.progress import RepairProgress, is_decided
from exporter.features.repair.resend_plan import describe_resend, resend_points
from exporter.features.repair.resources import RepairResources
from exporter.features.repair.senders import SenderControl
from exporter.features.repair.state import Outcome
from exporter.features.vault.coverage import why_never_held
from exporter.features.vault.kafka import LogChanged
from exporter.features.vault.records import VaultError, VaultUnreachable
from exporter.model.commands import GapStillOpen, MovePlan, RecordReplay, Resume, Stop
from exporter.model.gaps import GapState
from exporter.status import out_of_range, wording
from exporter.status.wording import listed

MAX_PASSES = 3  # More may be lost while a repair runs.

_AWAIT_VAULT = "Wait for the vault's database"
_GOT_THERE = "It has got there by itself."


class Procedure:
    def __init__(self, progress: RepairProgress, resources: RepairResources) -> None:
        self._progress, self._resources, self._request = progress, resources, progress.request
        self._senders = SenderControl(progress, resources.hooks)

    def run(self) -> None:
        """Blocks until the outcome is saved. Raises Interrupted."""
        progress = self._progress
        try:
            outcome, message = self._repair()
        except VaultUnreachable as error:  # This leader or the next goes on once it is back.
            progress.begin(_AWAIT_VAULT, str(error))
            progress.client.stopping.wait(1)
            raise Interrupted from None
        except (RepairError, VaultError) as error:
            outcome, message = Outcome.FAILED, str(error)
            if not progress.run.has_written:
                outcome, message = Outcome.REFUSED, f"{error} Nothing was written."
        progress.finish_open(_AWAIT_VAULT)
        try:
            self._senders.unpause()
        except RepairError as error:
            outcome, message = Outcome.FAILED, f"{message} {error} Unpause the senders by hand."
        progress.save(outcome=outcome, message=message, needs_person=False)

    def _repair(self) -> tuple[Outcome, str]:
        progress = self._progress
        if topic := self._request.to_topic:
            progress.wait_for_ledger()
            with self._resources.store(progress.lease) as store:
                replay = VaultReplay(progress, self._resources, store, self._senders)
                replay.to_other_topic(
                    {n: r for n, r in progress.receivers.items() if r.gaps}, topic
                )
            return Outcome.COPIED, f"The lost records are in {topic}. Their gaps stay open."
        for _ in range(MAX_PASSES):
            self._stop_receivers()
            progress.wait_for_ledger()
            with suppress(LogChanged):
                self._get_copies()
                if self._finish_receivers():
                    return Outcome.REPAIRED, self._conclusion()
        raise RepairError("The copies do not make up for the loss, or more keeps being lost.")

    def _stop_receivers(self) -> None:
        progress = self._progress
        for name, receiver in progress.receivers.items():
            # Two applications that sync both ways must run to send again.
            if not all(gap.overridden for gap in receiver.gaps):
                progress.require_permission()
                progress.client.execute(Stop(name, self._request.who, "repairing a gap"))
                progress.finish(f"Tell {name} to stop")

    def _get_copies(self) -> None:
        progress, resources = self._progress, self._resources
        for name in self._lacking():
            self._await_halt(name)
        lacking, is_chained = self._lacking(), progress.ledger.settings.chained
        gaps = [gap for each in lacking.values() for gap in each.gaps]
        if resources.has_vault and not any(why_never_held(gap, is_chained) for gap in gaps):
            try:
                self._replay(lacking)
            except NotCovered:
                if "resend" not in resources.hooks:
                    raise
                self._resend()
        elif lacking:
            self._resend()

    def _replay(self, lacking: dict[str, ReceiverSnapshot]) -> None:
        progress = self._progress
        with ExitStack() as stack:
            try:
                store = stack.enter_context(self._resources.store(progress.lease))
            except VaultUnreachable:
                raise
            except VaultError as error:
                if lacking:
                    raise NotCovered(str(error)) from None
                return
            if lacking or store.unfinished_replay:
                VaultReplay(progress, self._resources, store, self._senders).to_own_topic(lacking)
                progress.wait_for_ledger()

    def _resend(self) -> None:
        """The loss of another origin may come to light while the copies are awaited."""
        progress, title = self._progress, "Wait for the copies"
        has_hook, asked = "resend" in self._resources.hooks, dict[str, int]()
        self._await_revisions()
        while lacking := self._lacking():
            points, moved_to_copies = self._resend_points(lacking)
            if new := {o: after for o, after in points.items() if after < asked.get(o, after + 1)}:
                asked |= new
                detail = f"They must hold {describe_resend(asked)}."
                if has_hook:
                    self._check_groups(moved_to_copies)
                    self._senders.resend(new)
                else:
                    plan = wording.command("recover", [progress.client.stream])
                    detail = f"Have the senders send again: {describe_resend(asked)}."
                    detail += f" `{plan}` says how."
                progress.begin(title, detail, needs_person=not has_hook)
            progress.wait()
            progress.wait_for_ledger()
            self._await_revisions()
        progress.finish_open(title)

    def _await_revisions(self) -> None:
        """An outbox's next report says which of its records are lost."""
        progress, title = self._progress, "Wait until the lost revisions are known"

        def are_known() -> bool:
            return all(gap.origin for each in progress.receivers.values() for gap in each.gaps)

        if self._resources.hooks.uses_outbox and not are_known():
            progress.begin(title)
            progress.wait_until(are_known)
            progress.finish(title)

    def _resend_points(
        self, lacking: dict[str, ReceiverSnapshot]
    ) -> tuple[dict[str, int], set[str]]:
        """Also returns the groups that need just these copies."""
        points, needs = dict[str, int](), {}
        for name, receiver in lacking.items():
            if not (own := resend_points(receiver, self._progress.plan(name))):
                raise RepairError(f"Neither the vault nor a sender can give what {name} lacks.")
            points |= {
                origin: min(after, points.get(origin, after)) for origin, after in own.items()
            }
            if all(gap.state is not GapState.PASSED for gap in receiver.gaps):
                needs[receiver.settings.group] = own
        return points, {group for group, own in needs.items() if own == points}

    def _check_groups(self, moved_to_copies: set[str]) -> None:
        progress = self._progress
        if not self._request.force:
            ledgers = groups.on_same_topic(progress.ledger, progress.client.engine.snapshot.ledgers)
            with self._resources.writer(progress.ledger.settings.topic) as writer:
                if why := groups.why_copies_harm(ledgers, writer.groups(), moved_to_copies):
                    raise RepairError(why)

    def _await_halt(self, name: str) -> None:
        """One that neither skips nor absorbs copies must not read on before it is moved to them."""
        progress, title = self._progress, f"Wait until {name} has stopped"
        has_waited = False
        while not has_halted(progress, receiver := progress.receivers[name]):
            if groups.takes_copies(progress.ledger, receiver) or self._request.force:
                return
            if any(gap.state is GapState.PASSED for gap in receiver.gaps):
                break
            is_by_hand = not is_being_stopped(progress, receiver)
            progress.begin(title, "Nothing holds it: end its process." * is_by_hand, is_by_hand)
            progress.wait()
            has_waited = True
        if has_waited:
            progress.wait_for_ledger()
            progress.finish(title)

    def _lacking(self) -> dict[str, ReceiverSnapshot]:
        """The receivers for whose gaps the topic holds no copies."""
        names = [name for name, each in self._progress.receivers.items() if each.gaps]
        plans = {name: self._progress.plan(name) for name in names}
        receivers = self._progress.receivers
        return {n: receivers[n] for n in names if self._lacks_copies(receivers[n], plans[n])}

    def _lacks_copies(self, receiver: ReceiverSnapshot, plan: MovePlan) -> bool:
        run, name = self._progress.run, receiver.settings.name
        if not receiver.gaps:
            return False
        if self._progress.ledger.settings.chained and name not in run.needs_each_once:
            return not (plan.moves or plan.has_copies)
        return run.replayed_for.get(name) != receiver.lost_ranges

    def _finish_receivers(self) -> bool:
        """Take each as far as it can go, in turn. Returns False if one lacks copies again."""
        progress, left = self._progress, list(self._progress.receivers)
        while True:
            for name in list(left):
                plan, receiver = progress.plan(name), progress.receivers[name]
                if not (receiver.is_current and is_decided(receiver)) or receiver.is_cursor_waiting:
                    continue
                if self._lacks_copies(receiver, plan):
                    return False
                if self._finish(receiver, plan):
                    left.remove(name)
            if not left:
                return True
            progress.wait()
            progress.wait_for_ledger()

    def _finish(self, receiver: ReceiverSnapshot, plan: MovePlan) -> bool:
        """Take its next steps. Returns whether there are no more."""
        progress, name = self._progress, receiver.settings.name
        is_chained, moves = progress.ledger.settings.chained, moves_due(progress, receiver, plan)
        if moves and not try_moves(progress, self._resources, receiver, plan, moves):
            return False
        if receiver.gaps and not is_chained:
            progress.client.execute(RecordReplay(name, progress.run.replayed_for[name]))
        if moves:
            return False  # The ledger must see the new offsets first.
        how = _GOT_THERE
        if offsets := out_of_range.offsets_to_restore(progress.ledger, receiver):
            how = f"It stays in its group. {out_of_range.describe_risk(offsets)}"
        progress.finish_open(f"Move {name} to the copies", how)
        receiver = progress.receivers[name]
        if not receiver.gaps and receiver.stops.active:
            progress.finish(f"Verify that {name} misses nothing")
        if receiver.stops.active and not self._may_resume(receiver):
            return not receiver.gaps or plan.has_copies
        if receiver.stops.active:
            progress.require_permission()
            with suppress(GapStillOpen):
                who, reason = self._request.who, "its gaps are repaired"
                progress.client.execute(Resume(name, who, reason, to_apply_copies=True))
                progress.begin(f"Resume {name}")
        return self._await_running(progress.receivers[name])

    def _may_resume(self, receiver: ReceiverSnapshot) -> bool:
        stop = receiver.stops.active
        assert stop is not None
        if any(gap.state is GapState.ACKNOWLEDGED for gap in ended_since_stop(receiver)):
            return False
        is_for_gap = bool(stop.gap_ids) or stop.who == self._request.who
        return self._request.resume and (is_for_gap or not self._request.is_automatic)

    def _await_running(self, receiver: ReceiverSnapshot) -> bool:
        progress, name = self._progress, receiver.settings.name
        errors = [brake.error for brake in receiver.stops.brakes.values() if brake.error]
        if errors:
            progress.begin(f"Resume {name}", f"A brake fails: {errors[0]}.", needs_person=True)
        if receiver.stops.active or receiver.stops.brakes:
            return False
        progress.finish_open(f"Resume {name}")
        title = f"Let {name} apply the copies"
        if receiver.gaps:
            progress.begin(title, "It is idempotent. Its gap ends once it has committed them.")
            return False
        progress.finish_open(title)
        return True

    def _conclusion(self) -> str:
        receivers, stream = self._progress.receivers, self._progress.client.stream
        text = f"Nothing is missing for {listed(list(receivers))} any more."
        text = text if receivers else "The replay is finished."
        for name, receiver in receivers.items():
            if receiver.stops.active:
                options = ["--apply", "--resume"] if receiver.gaps else []
                verb = "recover" if receiver.gaps else "resume"
                command = wording.command(verb, [stream, name], *options)
                text += f" {name} is still stopped: run `{command}`."
        return text
