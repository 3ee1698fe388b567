"""The running service: what watches the streams, and what serves the result."""

import gc
import sys
from collections.abc import Callable
from contextlib import ExitStack
from threading import Event as Signal
from threading import Thread
from typing import Self

import structlog

from exporter.announce import announce, announce_storage
from exporter.config import Config, ConfigError
from exporter.config.web import load_web_config
from exporter.metrics.otel import requested_push
from exporter.store import Store
from exporter.watching import Watching
from exporter.web.app import create_app
from exporter.web.auth import Tokens
from exporter.web.server import Server
from exporter.wiring import Wiring

_NEED_RESTART = ("listen", "state", "web_config")

log = structlog.get_logger()


class Sidecar:
    def __init__(self, config: Config) -> None:
        """Raises ConfigError, also where the address to listen on cannot be had."""
        wiring, web = Wiring(config), load_web_config(config.web_config)
        self._config, self._push = config, requested_push()
        self._server = Server(config.listen, web.tls_server_config)
        self.url = self._server.url
        self._watching = Watching(config, wiring, Store(config.state))
        self.engine = self._watching.engine
        self.engine.listeners.append(announce)
        self.engine.notes.serves_kafka_exporter = config.metrics.kafka_exporter
        self._tokens = Tokens(config.tokens)
        self._app = create_app(self.engine, self._tokens, web.basic_auth_users)

    def __enter__(self) -> Self:
        sys.setswitchinterval(0.001)  # Or a busy tail keeps /health waiting.
        gc.set_threshold(20_000)  # Or each batch of messages, alive at once, sets off collections.
        announce_storage(self.engine.snapshot)
        with ExitStack() as started:
            started.enter_context(self._watching)
            if self._push:  # Never joined, so that a collector which is down cannot delay the exit.
                stopping = Signal()
                started.callback(stopping.set)
                arguments = [lambda: self.engine.snapshot, stopping]
                Thread(target=self._push, args=arguments, name="otlp", daemon=True).start()
            self._server.start(self._app)
            started.callback(self._server.stop)
            self._started = started.pop_all()
        log.info("started", url=self.url)
        can_stop = any(r.stop_on_gap for s in self._config.streams for r in s.receivers)
        if (can_stop or self._config.tokens) and not self._tokens.can_operate:
            detail = "No one could lift a stop. Add a token that may operate, and send SIGHUP."
            log.warning("no token may operate", detail=detail)
        return self

    def __exit__(self, *exception: object) -> None:
        self._started.close()
        log.info("stopped")

    def reload(self, load: Callable[[], Config]) -> None:
        """A configuration that is wrong leaves the old one in force."""
        notes = self.engine.notes
        try:
            config = load()
            for key in _NEED_RESTART:
                if getattr(config, key) != getattr(self._config, key):
                    raise ConfigError(f"{key}: cannot be changed without a restart")
            self._watching.reconfigure(config, Wiring(config))
        except ConfigError as error:
            notes.reload_problem = "; ".join(str(error).splitlines())
            log.error("configuration not reloaded", detail=notes.reload_problem)
            return
        self._tokens.configured = config.tokens
        notes.reload_problem, notes.serves_kafka_exporter = None, config.metrics.kafka_exporter
        log.info("configuration reloaded")
