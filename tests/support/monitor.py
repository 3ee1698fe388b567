"""The real routes and page, over ledgers that a test drives by hand."""

import time
from concurrent.futures import Future
from threading import Thread

from msgspec.structs import replace
from werkzeug.exceptions import NotFound
from werkzeug.middleware.dispatcher import DispatcherMiddleware
from werkzeug.serving import make_server

from exporter.api.app import create_app
from exporter.api.auth import Tokens
from tests.support.world import World, receiver
from tests.support.status import status_of

PREFIX = "/behind/a/proxy"


class Monitor:
    """It stands in for the engine. What the page sees changes only with `publish`."""

    def __init__(self):
        self.listeners, self.worlds = [], {}
        self.frozen_at = None
        self._picture = status_of()
        app = DispatcherMiddleware(NotFound(), {PREFIX: create_app(self, Tokens([]))})
        self._server = make_server("127.0.0.1", 0, app, threaded=True)
        self.url = f"http://127.0.0.1:{self._server.server_port}{PREFIX}/"
        Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def close(self):
        self._server.shutdown()

    def stream(self, name="orders", receivers=("crm",), ago=0, topic="DATA_CHANGE", **settings):
        own = [receiver(each, **settings) for each in receivers]
        world = self.worlds[name] = World(*own, started=False)
        world.settings = replace(world.settings, name=name, topic=topic)
        world.now = time.time() - ago
        world.start()
        world.settle()
        return world

    def publish(self, **changes):
        for world in self.worlds.values():
            world.settle()
        views = [world.view() for world in self.worlds.values()]
        at = max(world.now for world in self.worlds.values())
        before, self._picture = self._picture, replace(status_of(*views, at=at), **changes)
        for listener in self.listeners:
            listener(before, self._picture)

    @property
    def snapshot(self):
        return replace(self._picture, at=self.frozen_at or time.time())

    def ask(self, stream, command):
        answer = Future()
        answer.set_result(command(self.worlds[stream].ledger))
        return answer
