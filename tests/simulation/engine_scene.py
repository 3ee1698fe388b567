"""A scene whose sidecars are whole processes on one state file, and whose receivers have brakes."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from exporter.brakes.base import Brake, BrakeError
from exporter.runtime.registry import REOPEN_INTERVAL
from tests.simulation.oracle import Violation
from tests.simulation.process import BRAKE, Process
from tests.simulation.scene import Scene
from tests.simulation.stops import StopOracle

IN_MEMORY = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
MAX_DRIVER_STEPS = 20


class SimulatedBrake(Brake):
    def __init__(self, receiver, oracle):
        self.receiver, self.oracle = receiver, oracle
        self.is_on = self.is_failing = False

    def engage(self):
        self.oracle.before_engaging(self.receiver)
        self._switch(True)

    def release(self):
        self.oracle.before_releasing(self.receiver)
        self._switch(False)

    def is_engaged(self):
        return self.is_on

    def _switch(self, is_on):
        if self.is_failing:
            raise BrakeError("it is out of order")
        self.is_on = is_on


class EngineScene(Scene):
    """`stream` is the process that has the state, and `standby` one that waits for it."""

    def __init__(self, setup):
        self._folder = TemporaryDirectory(prefix="tlsync-simulation-", dir=IN_MEMORY)
        self.state_file, self.standby = Path(self._folder.name, "state.db"), None
        self.standby_poll = None
        super().__init__(setup)
        self.stops = StopOracle(self)
        self.brakes = {c.name: SimulatedBrake(c.name, self.stops) for c in self.consumers}
        for consumer in self.consumers:
            self.configure(consumer.name, brakes={BRAKE: BRAKE}, stop_on_gap=setup.stop_on_gap)

    def close(self):
        for process in self.processes:
            process.engine.close()
        self._folder.cleanup()

    @property
    def processes(self):
        return [each for each in (self.stream, self.standby) if each]

    def configure(self, name, **changes):
        receivers = [
            replace(each, **changes) if each.name == name else each
            for each in self.settings.receivers
        ]
        self.settings = replace(self.settings, receivers=tuple(receivers))

    def is_halted(self, consumer):
        return self.brakes[consumer.name].is_on

    def start(self):
        if self.standby:
            self.tick(REOPEN_INTERVAL)
            self.standby.evaluate()
        else:
            self.tick()
            self.stream = Process(self)
        if not (self.stream and self.stream.has_state):
            raise Violation("no state", None, "the file is free, and was not opened")

    def kill(self):
        """Closing the file saves nothing more, so it leaves what a kill would."""
        self.stream.engine.close()
        self.stream = None

    def evaluate(self):
        self.stream.evaluate()

    def after_turn(self, process, command=None, result=None):
        if process is self.standby:  # A takeover comes after the command of the same turn.
            self.stops.note_standby_command(command)
            command = None
        if process is self.standby and process.has_state:
            if self.stream:
                raise Violation("two owners", None, "both sidecars have the state")
            self.stream, self.standby = process, None
            self.rounds = {"poll": self.standby_poll} if self.standby_poll else {}
            self.standby_poll = None
            self.stops.note_takeover()
            process.owns_since = process.clock.now()
        if process is self.stream:
            self.oracle.after_evaluation(process.published, self.now)
            self.stops.after_turn(process.published, command, result)
        else:
            self.stops.after_standby_turn(process.published)

    def poll_round(self):
        return self.stream.poll_round()

    def checkpoint_round(self, name):
        return self.stream.checkpoint_round(name)

    def fetched(self, partition, most):
        return self.stream.fetched(partition, most)

    def heal(self):
        super().heal()
        for brake in self.brakes.values():
            brake.is_failing = False

    def after_calm(self):
        super().after_calm()
        evaluated_at = self.now
        for _ in range(MAX_DRIVER_STEPS):
            if not any([self.drive(self.stream, name) for name in self.brakes]):  # noqa: C419
                break
        self.stops.after_calm(self.stream.published, evaluated_at)

    def drive(self, process, name):
        has_acted = process.drive(name)
        self.stops.after_driving()
        return has_acted
