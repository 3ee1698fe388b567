"""The settings of a Debezium stream, and of the Schema Registry that it may need."""

from importlib.util import find_spec
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from exporter.config.values import Name, Section, TopicName


class DebeziumConfig(Section):
    transaction_topic: TopicName | None = None
    signal_table: str = Field(default="debezium_signal", max_length=255, pattern=r'^[\w$."`\[\]]+$')
    added_prefix: Name = "__"  # Of the fields and headers that ExtractNewRecordState adds.


def _check_registry(properties: dict[str, str]) -> dict[str, str]:
    for url in properties.get("url", "").split(","):
        parts = urlsplit(url.strip())
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("url must begin with http:// or https:// and a host")
    if find_spec("fastavro") is None:
        raise ValueError("needs an extra: pip install '.[registry]'")
    return properties


RegistryProperties = Annotated[dict[str, str], AfterValidator(_check_registry)]
