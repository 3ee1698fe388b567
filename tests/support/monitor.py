"""The real routes and page, over streams that a test drives itself."""

import time
from concurrent.futures import Future
from threading import RLock, Thread

from msgspec.structs import replace
from werkzeug.exceptions import NotFound
from werkzeug.middleware.dispatcher import DispatcherMiddleware
from werkzeug.serving import make_server

from exporter.api.auth import Tokens
from exporter.config import Config
from exporter.features.repair.settings import RepairSettings
from exporter.features.watermarks.feature import WatermarkSettings
from exporter.model.clock import Clock, Instant
from exporter.runtime.service import build_app
from exporter.runtime.wiring import Wiring
from exporter.workers import Snapshot
from tests.support.status import status_of
from tests.support.world import RaisingFailures, World, receiver

MARKUP = """<img src=x onerror="document.title='run'"></b>&amp; a/b?#%"""
PREFIX = "/behind/a/proxy"
# The settings of the features that apply to every Kafka stream.
FEATURES = {
    "changes": (),
    "doctor": (),
    "watermarks": WatermarkSettings(),
    "repair": RepairSettings(),
}


def lose(world, base=0):
    """Revision 9 never arrives."""
    world.send_chain([base + 5, base + 7])
    world.send_chain([base + 12, base + 13], previous=base + 9)
    world.settle()


def show(page, monitor, query="", **changes):
    monitor.publish(**changes)
    return page.goto(monitor.url + query)


_WORLD_LOCK = RLock()  # The page asks for plans on the server's threads, while a test goes on.


class SharedWorld(World):
    def execute(self, command):
        with _WORLD_LOCK:
            return super().execute(command)

    def settle(self, rounds=3):
        with _WORLD_LOCK:
            super().settle(rounds)

    def view(self):
        with _WORLD_LOCK:
            return super().view()


class Monitor:
    """It stands in for the engine. What the page sees changes only with `publish`."""

    def __init__(self):
        self.clock, self.listeners, self.worlds = Clock(), [], {}
        self.frozen_at = None
        self._status, self._ledgers = status_of(), {}
        wiring = Wiring(Config.model_construct(), failures=RaisingFailures())
        app = DispatcherMiddleware(NotFound(), {PREFIX: build_app(self, wiring, Tokens([]))})
        self._server = make_server("127.0.0.1", 0, app, threaded=True)
        self.url = f"http://127.0.0.1:{self._server.server_port}{PREFIX}/"
        Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def close(self):
        self._server.shutdown()

    def stream(self, name="orders", receivers=("crm",), ago=0, topic="DATA_CHANGE", **settings):
        own = [receiver(each, **settings) for each in receivers]
        world = self.worlds[name] = SharedWorld(*own, started=False, features=dict(FEATURES))
        world.settings = replace(world.settings, name=name, topic=topic)
        world.now = time.time() - ago
        world.start()
        world.settle()
        return world

    def publish(self, **changes):
        for world in self.worlds.values():
            world.settle()
        views = [world.view() for world in self.worlds.values()]
        self._ledgers = {name: world.stream.snapshot for name, world in self.worlds.items()}
        at = max(world.now for world in self.worlds.values())
        before, self._status = self._status, replace(status_of(*views, at=at), **changes)
        for listener in self.listeners:
            listener(before, self._status)

    @property
    def snapshot(self):
        at = self.frozen_at or time.time()
        return Snapshot(at, replace(self._status, at=at), self._ledgers)

    def execute(self, stream, command):
        world, answer = self.worlds[stream], Future()
        with _WORLD_LOCK:
            answer.set_result(world.stream.execute(command, Instant(world.now)))
        return answer
