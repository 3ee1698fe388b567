"""What one stream's repairs use: its vault, its hooks, and Kafka's clients."""

from contextlib import AbstractContextManager, closing

from exporter.config import Config, ConfigError, StreamConfig
from exporter.features.repair.hooks import Hooks
from exporter.features.repair.writer import TopicWriter
from exporter.features.vault.kafka import TopicLog
from exporter.features.vault.settings import vault_settings
from exporter.features.vault.store import VaultStore, opened
from exporter.model.lease import Lease
from exporter.sources.clients import check_properties
from exporter.sources.topics import kafka_topic

# A fetch that waits for new records would delay the next, and with it the copies.
_QUICK_FETCHES = {"fetch.wait.max.ms": "10"}


class RepairResources:
    def __init__(self, config: Config, stream: StreamConfig) -> None:
        """Contacts nothing. Raises ConfigError."""
        topic, self._vault = kafka_topic(config, stream), vault_settings(config, stream)
        self.format, self.hooks = topic.format, Hooks(stream)
        self.settings = topic, stream.repair, self._vault  # A repair goes on while these are equal.
        self._reading = topic.consumer_properties | _QUICK_FETCHES
        self._writing = topic.kafka | stream.repair.kafka
        try:
            if stream.repair.kafka:
                check_properties(self._writing)
        except ValueError as error:
            raise ConfigError(f"repair.kafka of {stream.name}: {error}") from None

    @property
    def has_vault(self) -> bool:
        return self._vault is not None

    def store(self, lease: Lease) -> AbstractContextManager[VaultStore]:
        assert self._vault is not None
        return opened(self._vault, term=lease.term)

    def log(self, topic: str) -> AbstractContextManager[TopicLog]:
        return closing(TopicLog(topic, self._reading))

    def writer(self, topic: str) -> AbstractContextManager[TopicWriter]:
        return closing(TopicWriter(topic, self._writing))
