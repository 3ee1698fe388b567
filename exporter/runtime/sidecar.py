"""The whole service: the runtime that watches the streams, and the servers that show the result."""

import dataclasses
import threading
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import partial
from typing import Self

import structlog
from flask import Blueprint, Flask
from pydantic import SecretStr

from exporter.api.app import create_app
from exporter.api.auth import Tokens
from exporter.api.gateway import CommandGateway
from exporter.api.history import History
from exporter.api.server import Server
from exporter.config import Config, ConfigError
from exporter.config.web import load_web_config
from exporter.features.base import AnyFeature
from exporter.features.registry import FEATURES
from exporter.metrics.catalogue import CORE_METRICS
from exporter.metrics.model import Metric, Sample
from exporter.metrics.otel import requested_push
from exporter.runtime.announce import announce, announce_storage
from exporter.runtime.engine import Engine
from exporter.runtime.runtime import Runtime
from exporter.runtime.tuning import tune_process
from exporter.runtime.wiring import Wiring
from exporter.status.views import Status

_NEED_RESTART = ("listen", "state", "web_config")

log = structlog.get_logger()


class Sidecar:
    """Runs for the duration of a `with` block."""

    def __init__(self, config: Config, features: tuple[AnyFeature, ...] = FEATURES) -> None:
        """Raises ConfigError, also if the address to listen on is in use."""
        self._wiring, web = Wiring(config, features), load_web_config(config.web_config)
        self._push = requested_push(all_metrics(self._wiring))
        self._server = Server(config.listen, web.tls_server_config)
        self.url = self._server.url
        self._runtime = Runtime(self._wiring, config.state)
        self.engine = self._runtime.engine
        self.engine.listeners.append(announce)
        self.engine.notes.serves_kafka_exporter = config.metrics.kafka_exporter
        self._tokens = Tokens(config.tokens)
        self._app = build_app(self.engine, self._wiring, self._tokens, web.basic_auth_users)

    def __enter__(self) -> Self:
        tune_process()
        announce_storage(self.engine.snapshot.status)
        with ExitStack() as started:
            started.enter_context(self._runtime)
            if self._push:  # Never joined, so that a collector which is down cannot delay the exit.
                stopping = threading.Event()
                started.callback(stopping.set)
                args = [lambda: self.engine.snapshot.status, stopping]
                threading.Thread(target=self._push, args=args, name="otlp", daemon=True).start()
            self._server.start(self._app)
            started.callback(self._server.stop)
            self._started = started.pop_all()
        log.info("started", url=self.url)
        config = self._wiring.config
        can_stop = any(r.stop_on_gap for s in config.streams for r in s.receivers)
        if (can_stop or config.tokens) and not self._tokens.can_operate:
            detail = "No one could lift a stop. Add a token that may operate, and send SIGHUP."
            log.warning("no token may operate", detail=detail)
        return self

    def __exit__(self, *exception: object) -> None:
        self._started.close()
        log.info("stopped")

    def reload(self, load: Callable[[], Config]) -> None:
        """A configuration that is wrong is reported, and leaves the old one in force."""
        notes = self.engine.notes
        try:
            config = load()
            for key in _NEED_RESTART:
                if getattr(config, key) != getattr(self._wiring.config, key):
                    raise ConfigError(f"{key}: cannot be changed without a restart")
            self._runtime.reconfigure(self._wiring.rewired(config))
        except ConfigError as error:
            notes.reload_problem = "; ".join(str(error).splitlines())
            log.error("configuration not reloaded", detail=notes.reload_problem)
            return
        self._tokens.configured = config.tokens
        notes.reload_problem, notes.serves_kafka_exporter = None, config.metrics.kafka_exporter
        log.info("configuration reloaded")


def build_app(
    engine: Engine, wiring: Wiring, tokens: Tokens, users: dict[str, SecretStr] | None = None
) -> Flask:
    """The general routes, and those of each feature."""
    gateway, history = CommandGateway(engine, tokens), History()
    engine.listeners.append(lambda _, status: history.record(status))
    app = create_app(gateway, all_metrics(wiring), history, users or {})

    def record_error(feature: str, error: BaseException | None) -> None:
        if error:
            wiring.failures.record(feature, error)

    for feature in wiring.features:
        routes = Blueprint(feature.name, __name__)
        routes.teardown_request(partial(record_error, feature.name))
        with wiring.failures.isolate(feature.name, is_lasting=True):
            feature.add_routes(routes, gateway)
            app.register_blueprint(routes)
    return app


def all_metrics(wiring: Wiring) -> list[Metric]:
    """The core's metrics and the features'. One of a feature that fails is left with no samples."""

    def isolated_samples(feature: str, metric: Metric, status: Status) -> Iterable[Sample]:
        with wiring.failures.isolate(feature):
            return list(metric.samples(status))
        return []

    return [metric for metrics in CORE_METRICS.values() for metric in metrics] + [
        dataclasses.replace(metric, samples=partial(isolated_samples, feature.name, metric))
        for feature in wiring.features
        for metric in feature.metrics
    ]
