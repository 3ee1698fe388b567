"""A `World` whose sources feed a real engine, with its thread and its state file."""

import shutil
import tempfile
import threading
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from unittest.mock import patch

from exporter.brakes.base import Brake
from exporter.brakes.driver import BrakeDriver
from exporter.config import BrakeConfig, Config
from exporter.features.registry import FEATURES
from exporter.model.clock import Clock
from exporter.runtime import engine, schedule
from exporter.runtime.supervisor import Supervisor
from exporter.runtime.wiring import Wiring
from exporter.storage.store import Store
from exporter.workers import Task
from tests.support.ports import free_port
from tests.support.world import World

TIMEOUT = 30
BRAKE = "command"  # The name of the brake in `BRAKED`.
BRAKED = {"brakes": [{BRAKE: {"stop": ["true"], "resume": ["true"]}}]}
BRAKE_ID = BrakeConfig.model_validate(BRAKED["brakes"][0]).id


def stream(name="orders", **receiver):
    return {"name": name, "topic": name, "receivers": [{"name": "crm", **receiver}]}


def wiring(*streams, features=FEATURES, **keys):
    """Its tasks are not started, so nothing connects to its broker."""
    kafka = {"bootstrap.servers": f"127.0.0.1:{free_port()}"}
    config = {"kafka": kafka, "streams": list(streams) or [stream()], **keys}
    return Wiring(Config.model_validate(config), features)


@contextmanager
def quick_turns():
    with (
        patch.multiple(engine, MIN_TURN_INTERVAL=0.001, MAX_TURN_INTERVAL=0.02),
        patch.multiple(schedule, ROUTINE_INTERVAL=0.02),
    ):
        yield


def on_disk(state_file, features=FEATURES):
    """The streams that a sidecar would find, if the one that holds this file were killed now."""
    with tempfile.TemporaryDirectory(dir=state_file.parent) as folder:
        for path in state_file.parent.glob(f"{state_file.name}*"):
            shutil.copy(path, folder)
        parts = [each.part for each in features if each.part]
        with closing(Store(Path(folder, state_file.name), parts)) as store:
            streams = store.open()
            assert store.problem is None
            return streams


def saved_stop(state_file, name="orders", features=FEATURES):
    saved = on_disk(state_file, features).get(name)
    return saved and saved.ledger.control.stops["crm"].active


class FakeBrake(Brake):
    def __init__(self, is_on=False, **failures):
        """`failures` lists, by method, what its first calls raise."""
        self.is_on, self.failures, self.calls = is_on, failures, []

    def engage(self):
        self._call("engage")
        self.is_on = True

    def release(self):
        self._call("release")
        self.is_on = False

    def is_engaged(self):
        return self.is_on

    def check(self):
        if self.failures.get("check"):
            raise self.failures["check"][0]

    def _call(self, method):
        self.calls.append(method)
        if self.failures.get(method):
            raise self.failures[method].pop(0)


class EngineWorld(World):
    """Its topic is the stream "orders". The engine runs from `start` to `stop`."""

    def __init__(self, state_file, wiring, clock=None):
        super().__init__(started=False)
        self.state_file, self.wiring, self.clock = state_file, wiring, clock or Clock()
        self._running = ExitStack()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()

    def start(self):
        self.engine = engine.Engine(self.wiring, self.state_file, self.clock)
        self.stream, self.supervisor = _PublishedStream(self.engine), Supervisor(self.engine)
        stopping = threading.Event()
        thread = threading.Thread(target=self.engine.run, args=[stopping], daemon=True)
        thread.start()
        self._running.callback(self.supervisor.join)
        self._running.callback(thread.join)
        self._running.callback(stopping.set)
        self._running.callback(self.supervisor.stop_all_but, [])

    def stop(self):
        self._running.close()

    def drive(self, brake):
        driver = BrakeDriver("orders", "crm", BRAKE_ID, brake)
        self.supervisor.start([Task("brake", None, driver.run)])
        return brake

    def tick(self, seconds=0):
        return self.clock.now()

    def execute(self, command, name="orders"):
        return self.engine.execute(name, command).result(TIMEOUT)

    def evaluate(self):
        """Block until all that was submitted is saved and published."""
        self.engine.configure(self.wiring.streams, discovery_has_run=False)

    def reconfigure(self, wiring):
        self.wiring = wiring
        self.engine.configure(wiring.streams, discovery_has_run=True)

    def lose_9(self):
        """Open the gap (7, 9]."""
        self.settle()
        self.send(7, -1)
        self.commit(1)
        self.send(12, 9)
        self.settle()

    @property
    def status(self):
        return self.engine.snapshot.status

    def wait_until(self, probe):
        """Return the first true result of `probe`, which is called after each snapshot."""
        __tracebackhide__ = True
        deadline = time.monotonic() + TIMEOUT
        while True:
            snapshot = self.engine.snapshot
            if result := probe():
                return result
            assert time.monotonic() < deadline, snapshot.status
            self.engine.wait_for_snapshot(after=snapshot)


class _PublishedStream:
    """Stands in for World's stream, with only what a worker's thread may use."""

    def __init__(self, engine):
        self._engine = engine

    @property
    def snapshot(self):
        return self._engine.snapshot.ledgers["orders"]

    @property
    def tail_plan(self):
        return self.snapshot.tail_plan

    def apply(self, event):
        self._engine.submit("orders", event)

    def describe(self, now):
        return self._engine.snapshot.status.stream("orders")
