"""What a running repair sees of the engine: it reads snapshots, saves its steps, and waits."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from exporter.api.bodies import Step
from exporter.core.snapshot import LedgerSnapshot, ReceiverSnapshot
from exporter.features.repair.errors import Interrupted, RepairError
from exporter.features.repair.state import RepairRun, SaveRepair
from exporter.features.repair.views import running_id
from exporter.features.vault.records import KafkaRecord
from exporter.model.commands import MovePlan, PlanMoves, RecordAction
from exporter.status.wording import duration
from exporter.workers import StreamClient


class RepairProgress:
    """Every method that saves or waits may block, and raise Interrupted."""

    def __init__(self, client: StreamClient, run: RepairRun) -> None:
        self.client, self.run, self.request = client, run, run.request
        self.lease = client.engine.lease
        self._progressed_at = client.now()

    @property
    def ledger(self) -> LedgerSnapshot:
        if (ledger := self.client.ledger) is None:
            raise Interrupted
        return ledger

    @property
    def receivers(self) -> dict[str, ReceiverSnapshot]:
        """Those that are being repaired."""
        known = self.ledger.receivers
        return {name: known[name] for name in self.run.receivers if name in known}

    def plan(self, receiver: str) -> MovePlan:
        return self.client.execute(PlanMoves(receiver))

    def audit(self, action: str, detail: str, receiver: str | None = None) -> None:
        self.client.execute(RecordAction(action, receiver, self.request.who, detail))

    def save(self, **changes: Any) -> None:
        if (run := replace(self.run, **changes)) != self.run:
            self.run = run
            if not self.client.execute(SaveRepair(run)):
                raise Interrupted

    def begin(self, title: str, detail: str = "", needs_person: bool = False) -> None:
        steps = self._with(Step(title, detail))
        self.save(steps=steps, needs_person=needs_person or self.run.needs_person)

    def finish(self, title: str, detail: str = "", **changes: Any) -> None:
        self._progressed_at = self.client.now()
        self.save(steps=self._with(Step(title, detail, done=True)), needs_person=False, **changes)

    def finish_open(self, title: str, detail: str = "") -> None:
        """Tick the step, if it was begun."""
        if any(step.title == title and not step.done for step in self.run.steps):
            self.finish(title, detail)

    def require_permission(self) -> None:
        """Call it before each act. Raises RepairError if an automatic repair meets a hold."""
        if self.client.stopping.is_set() or not self.client.engine.snapshot.status.state_loaded:
            raise Interrupted
        self.require_lease()
        if self.request.is_automatic and self.client.now() < self.ledger.held_until:
            raise RepairError("The stream is on hold, so the repair has ended here.")

    def require_lease(self) -> None:
        """Call it right before each write to Kafka and each hook, which no term can fence."""
        if not self.lease.may_resume:
            raise Interrupted

    def leased(self, copies: Iterable[KafkaRecord]) -> Iterator[KafkaRecord]:
        """Yield them to the producer, while the lease holds. It sends them after the last check."""
        for each in copies:
            self.require_lease()
            self.lease.replaying.add(self.client.stream)
            yield each
        self.require_lease()

    def note_written(self, records: int) -> None:
        if self.lease.is_confirmed:  # If not, another leader's copies may have come first.
            self.lease.replaying.discard(self.client.stream)
        self.save(replayed_records=self.run.replayed_records + records)

    def wait(self) -> None:
        """For the next snapshot. Raises RepairError once no step has ended for too long."""
        if (waited := self.client.now() - self._progressed_at) > self.request.wait:
            steps = [step for step in self.run.steps if not step.done]
            where = (
                f'at the step "{steps[-1].title}"' if steps else "for the sidecar to read the topic"
            )
            raise RepairError(f"The repair has waited {duration(waited)} {where}.")
        engine = self.client.engine
        engine.wait_for_snapshot(engine.snapshot)
        self.require_permission()
        if running_id(engine.snapshot.status, self.client.stream) != self.run.id:
            raise Interrupted

    def wait_until(self, is_done: Callable[[], object]) -> None:
        while not is_done():
            self.wait()

    def wait_for_ledger(self) -> None:
        """Until it has judged all that the topic and the groups hold now."""
        now = self.client.now()

        def has_judged() -> bool:
            return self.ledger.caught_up_at > now and all(
                each.is_current and each.commits_read_at > now and is_decided(each)
                for each in self.receivers.values()
            )

        self.wait_until(has_judged)

    def _with(self, step: Step) -> list[Step]:
        steps = {each.title: each for each in self.run.steps} | {step.title: step}
        return list(steps.values())


def is_decided(receiver: ReceiverSnapshot) -> bool:
    """On several partitions some link is always pending, which says nothing of a loss."""
    return not any(each.pending and not each.hole.is_link for each in receiver.findings)
