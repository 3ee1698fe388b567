"""The whole process: its service or replica, its HTTP server, and the push of its metrics."""

import socket
import threading
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Self

import structlog

from exporter.api.auth import Tokens, resume_warning
from exporter.api.server import Server
from exporter.config import Config, ConfigError
from exporter.config.web import load_web_config
from exporter.features.base import AnyFeature
from exporter.features.registry import FEATURES
from exporter.metrics.otel import requested_push
from exporter.runtime.service import Service, all_metrics
from exporter.runtime.tuning import tune_process
from exporter.runtime.wiring import Wiring
from exporter.status.views import Status
from exporter.workers import ProcessNotes

if TYPE_CHECKING:
    from exporter.runtime.replica import Replica

_NEED_RESTART = ("listen", "advertise", "state", "web_config")

log = structlog.get_logger()


class Sidecar:
    """Runs for the duration of a `with` block."""

    def __init__(self, config: Config, features: tuple[AnyFeature, ...] = FEATURES) -> None:
        """Raises ConfigError, also if the address to listen on is in use."""
        self._wiring, web = Wiring(config, features), load_web_config(config.web_config)
        self._push = requested_push(all_metrics(self._wiring))
        self._server = Server(config.listen, web.tls_server_config)
        self.url = self._server.url
        self._notes = notes = ProcessNotes()
        self._note_config(config)
        self._tokens = tokens = Tokens(config.tokens)
        self._service: Service | Replica
        if isinstance(config.state, Path):
            self._service = Service(self._wiring, config.state, notes, tokens, web.basic_auth_users)
        else:
            from exporter.runtime import replica  # Only now, as its driver is an extra.

            self._service = replica.Replica(
                self._wiring, config.state, notes, tokens, web, self._server
            )

    @property
    def status(self) -> Status:
        return self._service.status

    def __enter__(self) -> Self:
        tune_process()
        with ExitStack() as started:
            self._service.start()
            started.callback(self._service.stop)
            if self._push:  # Never joined, so that a collector which is down cannot delay the exit.
                stopping = threading.Event()
                started.callback(stopping.set)
                args = [lambda: self.status, stopping]
                threading.Thread(target=self._push, args=args, name="otlp", daemon=True).start()
            self._server.start(self._service.app)
            started.callback(self._server.stop)
            self._started = started.pop_all()
        log.info("started", url=self.url)
        return self

    def __exit__(self, *exception: object) -> None:
        self._started.close()
        log.info("stopped")

    def reload(self, load: Callable[[], Config]) -> None:
        """A configuration that is wrong is reported, and leaves the old one in force."""
        notes = self._notes
        try:
            config = load()
            for key in _NEED_RESTART:
                if getattr(config, key) != getattr(self._wiring.config, key):
                    raise ConfigError(f"{key}: cannot be changed without a restart")
            self._service.reconfigure(self._wiring.rewired(config))
        except ConfigError as error:
            notes.reload_problem = "; ".join(str(error).splitlines())
            log.error("configuration not reloaded", detail=notes.reload_problem)
            return
        self._tokens.configured = config.tokens
        self._note_config(config)
        log.info("configuration reloaded")

    def _note_config(self, config: Config) -> None:
        notes = self._notes
        notes.reload_problem, notes.labels = None, config.labels
        notes.serves_kafka_exporter = config.metrics.kafka_exporter
        if warning := resume_warning(config):
            log.warning("no token may operate", detail=warning)
        own = self._server.endpoint(config.advertise, socket.gethostname())
        notes.external_url = config.external_url or own.url
