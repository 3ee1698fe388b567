"""Reads Avro by its writer's schema."""

import json
from collections.abc import Mapping
from io import BytesIO
from typing import Any

import fastavro
import msgspec

from exporter.formats.schema_registry import Reader
from exporter.formats.schema_registry.avro_skim import skimmer
from tlsync import debezium


def reader(schemas: Mapping[str, str]) -> Reader:
    """The last of the schemas is the writer's."""
    named: dict[str, Any] = {}
    parsed = [fastavro.parse_schema(_parse(text), named) for text in schemas.values()]
    writer = parsed[-1]

    def to_json(body: bytes) -> bytes:
        event = fastavro.schemaless_reader(BytesIO(body), writer, handle_unicode_errors="replace")
        return msgspec.json.encode(event)

    return Reader(to_json, skimmer(writer, named) or (lambda body: debezium.skim(to_json(body))))


def _parse(text: str) -> Any:
    """Without logical types: a date that Python cannot hold must not make its row unreadable."""
    return json.loads(text, object_hook=lambda d: {k: d[k] for k in d if k != "logicalType"})
