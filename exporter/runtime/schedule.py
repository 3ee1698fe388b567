"""When each stream is next evaluated, which is also when it is saved and published.

| After                                                   | It is due                            |
|---------------------------------------------------------|--------------------------------------|
| a command, or an event that may open a gap              | at once                              |
| any other poll                                          | once it has rested                   |
| records in order, a checkpoint, a report                | the same, and after ROUTINE_INTERVAL |
| nothing, since its states change with time alone        | the same, and after two polls' time  |

A stream rests for a multiple of what its last evaluation cost. That is milliseconds for most, and
keeps one with thousands of gaps from taking the thread.
"""

from dataclasses import dataclass

from exporter.model.events import Event, OffsetPoll, PositionPoll
from exporter.model.settings import StreamSettings

ROUTINE_INTERVAL = 1.5  # Longer than the usual poll's, so that the two share an evaluation.
REST_FACTOR = 100


@dataclass
class Schedule:
    """Of one stream. Its times are the engine's."""

    settings: StreamSettings
    due_at: float = 0
    has_changed: bool = True
    _evaluated_at: float = 0
    _cost: float = 0  # Seconds of the processor.

    def note_urgent(self) -> None:
        self.has_changed, self.due_at = True, 0

    def note_event(self, event: Event) -> None:
        interval = 0 if isinstance(event, OffsetPoll | PositionPoll) else ROUTINE_INTERVAL
        self.has_changed, self.due_at = True, min(self.due_at, self._after(interval))

    def note_evaluated(self, now: float, cost: float) -> None:
        self.has_changed, self._evaluated_at, self._cost = False, now, cost
        self.add_cost(0)

    def add_cost(self, cost: float) -> None:
        self._cost += cost
        idle = min(2 * self.settings.poll_interval, self.settings.stale_after / 2)
        if not self.has_changed:
            self.due_at = self._after(max(ROUTINE_INTERVAL, idle))

    def _after(self, interval: float) -> float:
        rest = min(REST_FACTOR * self._cost, self.settings.stale_after / 2)
        return self._evaluated_at + max(interval, rest)
