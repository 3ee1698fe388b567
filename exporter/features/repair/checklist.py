"""Keeps each step that an incident's plan has had, so that none vanishes while it is followed.

A plan says only what follows from the ledger now. A step that leaves it stays in the checklist,
as done or as no longer needed. This is kept in memory: after a restart, a checklist begins with
the steps that the audit log shows to be done.
"""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from exporter.features.repair.incident import LatestIncident
from exporter.features.repair.views import PlanStep, StepKind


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

    def update(self, plan: list[PlanStep], was_taken: Callable[[PlanStep], bool]) -> None:
        """`was_taken` says whether a step has left the plan because it was done."""
        steps, position = list(plan), 0
        for old in self.steps:
            keys = [step.key for step in steps]
            if old.key in keys:
                position = keys.index(old.key) + 1
                continue
            is_done = old.done or (old.needed and was_taken(old))
            steps.insert(
                position, replace(old, detail="", commands=[], done=is_done, needed=is_done)
            )
            position += 1
        self.steps = steps
