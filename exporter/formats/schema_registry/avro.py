"""Reads Avro by its writer's schema."""

import json
from collections.abc import Callable, Mapping
from io import BytesIO
from typing import Any

import fastavro


def reader(schemas: Mapping[str, str]) -> Callable[[bytes], Any]:
    """The last of the schemas is the writer's."""
    named: dict[str, Any] = {}
    parsed = [fastavro.parse_schema(_parse(text), named) for text in schemas.values()]
    writer = parsed[-1]
    return lambda body: fastavro.schemaless_reader(
        BytesIO(body), writer, None, handle_unicode_errors="replace"
    )


def _parse(text: str) -> Any:
    """Without logical types: a date that Python cannot hold must not make its row unreadable."""
    return json.loads(text, object_hook=lambda d: {k: d[k] for k in d if k != "logicalType"})
