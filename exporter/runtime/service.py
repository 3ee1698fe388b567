"""A runtime that watches the streams, with the routes and the metrics that show it."""

import dataclasses
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from flask import Blueprint, Flask
from pydantic import SecretStr

from exporter.api.app import create_app
from exporter.api.auth import Tokens
from exporter.api.gateway import CommandGateway
from exporter.api.history import History
from exporter.metrics.catalogue import CORE_METRICS
from exporter.metrics.model import Metric, Sample
from exporter.runtime.engine import Engine
from exporter.runtime.runtime import Runtime
from exporter.runtime.status_log import log_changes, log_storage
from exporter.runtime.wiring import Wiring
from exporter.status.views import Status
from exporter.storage.backend import Backend
from exporter.workers import ProcessNotes


class Service:
    """It loads the state when it is made, and runs from `start` to `stop`, once."""

    def __init__(
        self,
        wiring: Wiring,
        state: Path | Backend,
        notes: ProcessNotes,
        tokens: Tokens,
        users: dict[str, SecretStr],
    ) -> None:
        self._runtime = Runtime(wiring, state, notes)
        self.engine, self.reconfigure = self._runtime.engine, self._runtime.reconfigure
        self.engine.listeners.append(log_changes)
        self.app = build_app(self.engine, wiring, tokens, users)

    @property
    def status(self) -> Status:
        return self.engine.snapshot.status

    def start(self) -> None:
        log_storage(self.status)
        self._runtime.start()

    def stop(self) -> None:
        self._runtime.stop()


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
