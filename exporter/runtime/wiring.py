"""Turns a configuration into the streams that the engine keeps, and the tasks that serve them."""

import threading
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import TypeVar

from msgspec import Struct

from exporter.brakes.driver import brake_tasks
from exporter.config import Config, ConfigError
from exporter.features.base import AnyFeature
from exporter.features.registry import FEATURES
from exporter.model.settings import StreamSettings
from exporter.runtime.isolation import FeatureFailures
from exporter.sources.checkpoints import checkpoint_tasks
from exporter.sources.topics import kafka_tasks, stream_topics
from exporter.workers import EngineClient, Task

_T = TypeVar("_T")


class StreamSpec(Struct, frozen=True):
    settings: StreamSettings
    features: dict[str, object] = {}  # The settings of each feature that applies, by its name.


class Wiring:
    def __init__(
        self,
        config: Config,
        features: tuple[AnyFeature, ...] = FEATURES,
        failures: FeatureFailures | None = None,
    ) -> None:
        """Contacts nothing. Raises ConfigError for what only the clients can tell is wrong."""
        self.config, self.features, self.failures = config, features, failures or FeatureFailures()
        topics, others = stream_topics(config), list[StreamSettings]()
        for feature in features:
            topics += self._collect(feature, feature.topics)
            others += self._collect(feature, feature.streams)
        feature_settings = self._feature_settings()
        self.streams = [
            StreamSpec(settings, feature_settings.get(settings.name, {}))
            for settings in [*(topic.settings for topic in topics), *others]
        ]
        self.tasks = [*kafka_tasks(config, topics), *checkpoint_tasks(config), *brake_tasks(config)]
        for feature in features:
            for task in self._collect(feature, feature.tasks):
                self.tasks.append(replace(task, run=partial(self._run, feature, task)))

    def rewired(self, config: Config) -> "Wiring":
        return Wiring(config, self.features, self.failures)

    def _collect(self, feature: AnyFeature, hook: Callable[[Config], Iterable[_T]]) -> list[_T]:
        with self.failures.isolate(feature.name, ConfigError, is_lasting=True):
            return list(hook(self.config))
        return []

    def _feature_settings(self) -> dict[str, dict[str, object]]:
        found: dict[str, dict[str, object]] = {stream.name: {} for stream in self.config.streams}
        for feature in self.features:
            with self.failures.isolate(feature.name, ConfigError, is_lasting=True):
                for stream in self.config.streams:
                    if (settings := feature.settings_for(self.config, stream)) is not None:
                        found[stream.name][feature.name] = settings
        return found

    def _run(
        self, feature: AnyFeature, task: Task, engine: EngineClient, stopping: threading.Event
    ) -> None:
        try:
            task.run(engine, stopping)
        except Exception as error:
            if not stopping.is_set():
                self.failures.record(feature.name, error)
            raise  # The supervisor starts it again.
