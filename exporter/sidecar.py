"""The running service: the engine, its workers and the web server, each on a thread."""

import sys
import time
from threading import Event as Signal
from threading import Thread
from types import TracebackType
from typing import Self

import structlog

from exporter.announce import announce, announce_storage
from exporter.backoff import Backoff
from exporter.config import Config
from exporter.config.web import load_web_config
from exporter.metrics.otel import requested_push
from exporter.store import Store
from exporter.web.app import create_app
from exporter.web.server import Server
from exporter.web.tokens import Tokens
from exporter.wiring import Wiring, Worker

STOP_WITHIN = 3.0  # A worker that waits on a dead broker holds nothing that needs saving.

log = structlog.get_logger()


class Sidecar:
    def __init__(self, config: Config) -> None:
        """Raises ConfigError, also where the address to listen on cannot be had."""
        wiring = Wiring(config)
        web = load_web_config(config.web_config)
        self._push = requested_push()
        self._server = Server(config.listen, web.tls_server_config)
        self.url = self._server.url
        self.engine = wiring.engine(Store(config.state))
        self.engine.listeners.append(announce)
        self._app = create_app(self.engine, Tokens(config.tokens), web.basic_auth_users)
        self._stopping = Signal()
        self._engine_thread = Thread(target=self.engine.run, args=[self._stopping], name="ledger")
        self._threads = [
            Thread(target=self._keep_running, args=[name, worker], name=name, daemon=True)
            for name, worker in wiring.workers(self.engine)
        ]

    def __enter__(self) -> Self:
        sys.setswitchinterval(0.001)  # Or a busy tail keeps /health waiting.
        announce_storage(self.engine.snapshot)
        for thread in (self._engine_thread, *self._threads):
            thread.start()
        if self._push:  # Never joined, so that a collector which is down cannot delay the exit.
            arguments = [lambda: self.engine.snapshot, self._stopping]
            Thread(target=self._push, args=arguments, name="otlp", daemon=True).start()
        self._server.start(self._app)
        log.info("started", url=self.url)
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._stopping.set()
        self._server.stop()
        self._engine_thread.join()
        deadline = time.monotonic() + STOP_WITHIN
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))
        log.info("stopped")

    def _keep_running(self, name: str, worker: Worker) -> None:
        backoff = Backoff(first=1, cap=30)
        while not self._stopping.is_set():
            try:
                worker(self._stopping)
            except Exception:
                log.exception("worker failed", worker=name)
                self._stopping.wait(backoff.next())
