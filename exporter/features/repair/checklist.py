"""Keeps each step that an incident's plan has had, so that none vanishes while it is followed.

A plan says only what follows from the ledger now. A step that leaves it stays in the checklist,
as done or as no longer needed. This is kept in memory: after a restart, a checklist begins with
the steps that the audit log shows to be done.
"""

from msgspec import Struct
from msgspec.structs import replace

from exporter.core.snapshot import ReceiverSnapshot
from exporter.features.repair.incident import LatestIncident
from exporter.features.repair.views import PlanStep, StepKind
from exporter.model.gaps import GapState
from exporter.status.acknowledged import position_of


class Checklist(Struct):
    """Of one receiver."""

    starts: set[float] = set()  # Those of its incident.
    steps: list[PlanStep] = []

    def follow(self, incident: LatestIncident) -> None:
        """Begin afresh, if this is another incident."""
        if self.starts.isdisjoint(incident.starts):
            self.steps = []
        self.starts = incident.starts

    def has_done(self, *kinds: StepKind) -> bool:
        return any(step.done for step in self.steps if step.kind in kinds)

    def update(
        self,
        plan: list[PlanStep],
        receiver: ReceiverSnapshot,
        incident: LatestIncident,
        has_copies: bool,
    ) -> None:
        steps, position = list(plan), 0
        for old in self.steps:
            keys = [step.key for step in steps]
            if old.key in keys:
                position = keys.index(old.key) + 1
                continue
            is_done = old.done or (old.needed and _was_taken(old, receiver, incident, has_copies))
            steps.insert(
                position, replace(old, detail="", commands=[], done=is_done, needed=is_done)
            )
            position += 1
        self.steps = steps


def _was_taken(
    step: PlanStep, receiver: ReceiverSnapshot, incident: LatestIncident, has_copies: bool
) -> bool:
    """Whether a step has left the plan because it was done."""
    is_repaired = not receiver.gaps and bool(incident.gaps_ended_as(GapState.REPAIRED))
    match step.kind:
        case StepKind.COPIES:
            return has_copies or is_repaired
        case StepKind.RESEND:
            return (has_copies or is_repaired) and not incident.has("replay")
        case StepKind.MOVE:
            return is_repaired and incident.has_move
        case StepKind.RESTORE_OFFSET:
            return incident.has_move
        case StepKind.APPLY:
            return is_repaired
        case StepKind.ACKNOWLEDGE:
            return step.subject in [g.id for g in incident.gaps_ended_as(GapState.ACKNOWLEDGED)]
        case StepKind.RESTORE:
            return step.subject not in [g.id for g in incident.gaps_ended_as(GapState.WITHDRAWN)]
        case StepKind.CHECKPOINT:
            name, _, through = step.subject.rpartition(" ")
            return name in receiver.origins and position_of(receiver, name) >= int(through)
    return False
