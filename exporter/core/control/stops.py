"""A receiver's stop, which lasts until a resume, and the state of the brakes that enforce it."""

from collections.abc import Iterable
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace


class Enforcement(StrEnum):
    ENFORCED = "enforced"
    ENGAGING = "engaging"
    REQUESTED = "requested, not enforced"
    FAILED = "brake failed"
    OVERRUN = "still committing"


class AuditEntry(Struct, frozen=True):
    """Who did what to a receiver or a stream, when and why."""

    action: str
    who: str
    at: float
    reason: str
    receiver: str | None = None
    gap_ids: tuple[str, ...] = ()
    hold_seconds: float | None = None
    moves: tuple[tuple[int, int], ...] = ()  # Each a partition and its new offset.


class BrakeState(Struct, frozen=True):
    """A brake that is on, or is being switched. One that is off has no state."""

    wanted: bool  # True: on.
    done_at: float | None = None
    error: str | None = None
    is_ours: bool | None = None  # It was off when the stop came, so a resume may release it.


class StopState(Struct):
    """Its dicts are replaced and never changed, so a shallow copy is a snapshot."""

    active: AuditEntry | None = None  # The stop that is in force.
    brakes: dict[str, BrakeState] = {}  # By id.
    unready: dict[str, str] = {}  # By brake: why it would fail if it were needed now.
    overrun_at: float | None = None  # When the receiver last went on in spite of the stop.
    obeyed_at: float | None = None  # Since when its guards report that they have stopped.
    total: int = 0
    brake_failures: int = 0

    @property
    def enforcement(self) -> Enforcement | None:
        brakes = self.brakes.values()
        if self.active is None:
            return None
        if any(brake.error for brake in brakes):
            return Enforcement.FAILED
        if self.overrun_at:
            return Enforcement.OVERRUN
        if any(brake.done_at is None for brake in brakes):
            return Enforcement.ENGAGING
        return Enforcement.ENFORCED if brakes or self.obeyed_at else Enforcement.REQUESTED

    @property
    def is_for_gap(self) -> bool:
        return bool(self.active and self.active.gap_ids)

    def stop(self, entry: AuditEntry, brakes: Iterable[str]) -> None:
        self.active, self.overrun_at, self.obeyed_at = entry, None, None
        self.brakes = {id: self._switched(id, wanted=True) for id in brakes}
        self.total += 1

    def resume(self) -> None:
        self.active = self.overrun_at = self.obeyed_at = None
        self.brakes = {id: self._switched(id, wanted=False) for id in self.brakes}

    def configure(self, names: dict[str, str]) -> None:
        """Follow the configured brakes, given as names by id. A stop engages new ones too."""
        old, self.brakes, self.unready = self.brakes, {}, {}
        # A brake that was corrected because it failed to resume has a new id, and must try again.
        releasing = {_kind(id): each for id, each in old.items() if id not in names}
        for id, name in names.items():
            if known := old.get(id) or old.get(name):  # Format 1 knows brakes by name.
                self.brakes[id] = known
            elif self.active:
                self.brakes[id] = BrakeState(wanted=True)
            elif _kind(id) in releasing:
                self.brakes[id] = releasing[_kind(id)]

    def merge(self, other: "StopState") -> None:
        """Add another process's stop. Either may have switched a brake last, so switch it again."""
        if not other.total:
            return
        brakes = [*self.brakes.items(), *other.brakes.items()]
        ours = {id: True for id, brake in brakes if brake.is_ours}
        self.active = self.active or other.active
        self.brakes = {
            id: BrakeState(wanted=self.active is not None, is_ours=ours.get(id)) for id, _ in brakes
        }
        self.total += other.total
        self.brake_failures += other.brake_failures

    def record_owner(self, id: str, is_ours: bool) -> None:
        """A former leader's word that it engaged the brake may have come meanwhile."""
        if (brake := self.brakes.get(id)) and not brake.is_ours:
            self.brakes = self.brakes | {id: replace(brake, is_ours=is_ours)}

    def record_check(self, id: str, problem: str | None) -> None:
        others = {key: each for key, each in self.unready.items() if key != id}
        self.unready = others | {id: problem} if problem else others

    def record_result(self, id: str, wanted: bool, error: str | None, at: float) -> None:
        brake = self.brakes.get(id)
        if brake is None or brake.wanted != wanted:  # The stop changed while the brake worked.
            return
        if error is not None:
            self.brake_failures += 1
        brake = replace(brake, error=error, done_at=None if error else at)
        self.brakes = self.brakes | {id: brake}
        if not wanted and not error:
            del self.brakes[id]

    def record_guards(self, have_stopped: bool, at: float) -> None:
        self.obeyed_at = (self.obeyed_at or at) if self.active and have_stopped else None

    def record_overrun_if_stopped(self, at: float, grace: float) -> None:
        """Progress is an overrun only after the grace, in which a last batch may be committed."""
        if self.active:
            done = [brake.done_at or self.active.at for brake in self.brakes.values()]
            if at > max(done, default=self.active.at) + grace:
                self.overrun_at = at

    def _switched(self, id: str, wanted: bool) -> BrakeState:
        known = self.brakes.get(id)
        return BrakeState(wanted, is_ours=known.is_ours if known else None)


def _kind(brake_id: str) -> str:
    return brake_id.partition(" ")[0]
