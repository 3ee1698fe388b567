"""The latch that stops a receiver, and what is known of the brakes that enforce it."""

from enum import StrEnum

from msgspec import Struct


class Enforcement(StrEnum):
    ENFORCED = "enforced"
    ENGAGING = "engaging"
    REQUESTED = "requested, not enforced"
    FAILED = "brake failed"
    OVERRUN = "still committing"


class Act(Struct, frozen=True):
    """Something that was done to a receiver or a stream, for the record."""

    action: str
    who: str
    at: float
    reason: str
    receiver: str | None = None


class Brake(Struct):
    """A brake that is on, or is on its way to `wanted`. One that is off has no entry."""

    wanted: bool
    done_at: float | None = None
    error: str | None = None
    is_ours: bool | None = None  # It was off when the stop came, so it is ours to take back.


class Stops(Struct):
    latch: Act | None = None
    brakes: dict[str, Brake] = {}
    unready: dict[str, str] = {}  # By brake: why it would fail if it were needed now.
    overrun_at: float | None = None
    obeyed_at: float | None = None  # When a guard first reported that it had stopped.
    total: int = 0
    brake_failures: int = 0

    def stop(self, act: Act, brakes: tuple[str, ...]) -> None:
        self.latch, self.overrun_at, self.obeyed_at = act, None, None
        self.brakes = {name: self._turned(name, wanted=True) for name in brakes}
        self.total += 1

    def resume(self) -> None:
        self.latch = self.overrun_at = self.obeyed_at = None
        self.brakes = {name: self._turned(name, wanted=False) for name in self.brakes}

    def fit(self, brakes: tuple[str, ...]) -> None:
        """The configuration may have changed since the latch was set."""
        kept = {name: brake for name, brake in self.brakes.items() if name in brakes}
        self.brakes = {name: Brake(wanted=True) for name in brakes if self.latch} | kept
        self.unready = {}

    def note_owner(self, name: str, is_ours: bool) -> None:
        if brake := self.brakes.get(name):
            brake.is_ours = is_ours

    def note_readiness(self, name: str, problem: str | None) -> None:
        self.unready = {key: each for key, each in self.unready.items() if key != name}
        if problem:
            self.unready[name] = problem

    def note_brake(self, name: str, wanted: bool, error: str | None, at: float) -> None:
        brake = self.brakes.get(name)
        if brake is None or brake.wanted != wanted:
            return
        self.brake_failures += error is not None
        brake.error, brake.done_at = error, None if error else at
        if not wanted and not error:
            del self.brakes[name]

    def note_progress(self, at: float, grace: float) -> None:
        """A batch that was under way may still be committed just after the stop."""
        if self.latch:
            done = [brake.done_at or self.latch.at for brake in self.brakes.values()]
            if at > max(done, default=self.latch.at) + grace:
                self.overrun_at = at

    def _turned(self, name: str, wanted: bool) -> Brake:
        return Brake(wanted, is_ours=self.brakes[name].is_ours if name in self.brakes else None)

    @property
    def enforcement(self) -> Enforcement | None:
        brakes = self.brakes.values()
        if self.latch is None:
            return None
        if any(brake.error for brake in brakes):
            return Enforcement.FAILED
        if self.overrun_at:
            return Enforcement.OVERRUN
        if any(brake.done_at is None for brake in brakes):
            return Enforcement.ENGAGING
        return Enforcement.ENFORCED if brakes or self.obeyed_at else Enforcement.REQUESTED
