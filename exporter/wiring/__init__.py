"""Turns a configuration into the ledgers' settings and the tasks that feed and obey them."""

from exporter.config import Config
from exporter.wiring import brakes, checkpoints, datastreams, doctor, jobs, kafka
from exporter.wiring.feeds import feeds

_PARTS = (kafka, datastreams, checkpoints, brakes, doctor, jobs)  # Each has a function `tasks`.


class Wiring:
    def __init__(self, config: Config) -> None:
        """Raises ConfigError for what only the clients can tell is wrong. Nothing is contacted."""
        self.ledgers = [feed.settings for feed in feeds(config)]
        self.ledgers += datastreams.ledgers(config)
        self.tasks = [task for part in _PARTS for task in part.tasks(config)]
