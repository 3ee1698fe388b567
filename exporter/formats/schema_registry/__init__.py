"""Turns values that name a schema of a registry into JSON, so that one decoder reads them all.

Such a value is a zero byte, the schema's id in four, and then Avro, Protobuf or JSON.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Protocol

from exporter.config import ConfigError, StreamConfig
from exporter.formats.base import Message
from tlsync import Unreadable

AVRO = "avro"  # What such values are called without a registry, which alone could tell.
HEADER_BYTES = 5


class Registry(Protocol):
    def to_json(self, schema_id: int, body: bytes) -> bytes:
        """May block. Raises Unreadable or CannotDecodeYet."""


def names_a_schema(value: bytes | None) -> bool:
    return value is not None and len(value) >= HEADER_BYTES and value[0] == 0


def registry_of(stream: StreamConfig) -> Registry | None:
    """Contacts nothing. Raises ConfigError."""
    if stream.schema_registry is None:
        return None
    try:
        return _shared_registry(frozenset(stream.schema_registry.items()))
    except (ValueError, TypeError, OSError) as error:
        raise ConfigError(f"schema_registry of {stream.name}: {error}") from None


def json_values(
    messages: Sequence[Message], registry: Registry | None
) -> list[bytes | Unreadable | None]:
    """Raises CannotDecodeYet."""
    values = [each.value() for each in messages]
    for index, value in enumerate(values) if registry else ():
        if registry and names_a_schema(value):
            schema_id = int.from_bytes(value[1:HEADER_BYTES])
            try:
                values[index] = registry.to_json(schema_id, value[HEADER_BYTES:])
            except Unreadable as error:
                values[index] = error
    return values


@lru_cache(16)
def _shared_registry(properties: frozenset[tuple[str, str]]) -> Registry:
    from exporter.formats.schema_registry.client import SchemaRegistry  # It needs an extra.

    return SchemaRegistry(dict(properties))
