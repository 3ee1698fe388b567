"""One configured stream with all its features and a real state file, but no thread or Kafka."""

from exporter.config import Config
from exporter.model.clock import Clock
from exporter.runtime.registry import LedgerRegistry
from exporter.runtime.wiring import Wiring
from exporter.storage.store import Store
from tests.support.world import RaisingFailures


class StoredStreams:
    def __init__(self, stream, folder, others=(), now=1_800_000_000.0):
        config = self.config = Config.model_validate({"streams": [stream, *others]})
        self._wiring, self._file = Wiring(config, failures=RaisingFailures()), folder / "state.db"
        self.now = now
        self._start()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.registry.store.close()

    def _start(self):
        store = Store(self._file, [each.part for each in self._wiring.features if each.part])
        clock = Clock(monotonic=lambda: self.now, wall=lambda: self.now)
        self.registry = LedgerRegistry(self._wiring, store, clock)

    def restart(self):
        self.view()
        self.registry.store.close()
        self._start()

    def tick(self, seconds=0.01):
        self.now += seconds
        return self.now

    def apply(self, stream, event):
        self.registry.apply(stream, event)

    def view(self):
        """Evaluate, save, and describe the first stream."""
        self.registry.evaluate_and_save()
        view, *_ = self.registry.describe()
        assert (self.registry.recent_crash, self.registry.store.problem) == (None, None)
        return view
