"""Asks the registry for each schema once. It only ever reads."""

import time

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError

from exporter.formats.base import CannotDecodeYet
from exporter.formats.schema_registry import HEADER_BYTES, Reader, avro, protobuf
from exporter.model.events import Problem
from tlsync import Reason, Unreadable, debezium
from tlsync.change import Skimmed

TIMEOUT = 5
UNKNOWN_FOR = 30  # Seconds until the registry is asked again for an id that it lacked.
MAX_SCHEMAS = 10_000
MAX_REFERENCES = 100

_NO_SUCH_SCHEMA = 40403
_SERIALIZED = "serialized"  # Gives a Protobuf schema as its descriptor, which needs no compiler.


class SchemaRegistry:
    """Implements `Registry`. Several threads may use it."""

    def __init__(self, properties: dict[str, str]) -> None:
        # The tail does the retrying, and meanwhile reads other topics.
        self._client = SchemaRegistryClient({**properties, "timeout": TIMEOUT, "max.retries": 0})
        self._readers: dict[bytes, Reader] = {}  # By the header of their values.
        self._unknown_at: dict[int, float] = {}

    def to_json(self, value: bytes) -> bytes:
        reader = self._readers.get(header := value[:HEADER_BYTES]) or self._load(header)
        try:
            return reader.to_json(value[HEADER_BYTES:])
        except Exception:  # Each library has errors of its own, which may quote the record.
            raise Unreadable(Reason.MALFORMED, "the record does not fit its schema") from None

    def skim(self, value: bytes) -> Skimmed | None:
        reader = self._readers.get(header := value[:HEADER_BYTES]) or self._load(header)
        try:
            return reader.skim(value[HEADER_BYTES:])
        except Exception:  # The record is then decoded in full, which names its fault.
            return None

    def _load(self, header: bytes) -> Reader:
        schema_id = int.from_bytes(header)
        if len(self._readers) + len(self._unknown_at) >= MAX_SCHEMAS:
            self._readers, self._unknown_at = {}, {}
        if time.monotonic() - self._unknown_at.get(schema_id, -UNKNOWN_FOR) >= UNKNOWN_FOR:
            if (schemas := self._fetch(schema_id)) and (reader := _reader(schemas)):
                self._readers[header] = reader
                return reader
            self._unknown_at[schema_id] = time.monotonic()
        raise Unreadable(Reason.UNKNOWN_SCHEMA, "the registry has no usable schema with its id")

    def _fetch(self, schema_id: int) -> dict[str, Schema] | None:
        """By name, each after those that it refers to. The one with this id is the last."""
        try:
            schema = self._client.get_schema(schema_id, fmt=_SERIALIZED)
            schemas: dict[str, Schema] = {}
            self._add_references(schema, schemas, set())
            return schemas | {f"schema-{schema_id}": schema}
        except SchemaRegistryError as error:
            if error.error_code == _NO_SUCH_SCHEMA:
                return None
            raise CannotDecodeYet(_refusal(schema_id, error.http_status_code)) from None
        except Exception as error:  # Of HTTP, TLS or JSON. Its text may hold the URL's password.
            reason = f"The Schema Registry does not answer ({type(error).__name__})."
            raise CannotDecodeYet(_waiting(reason, schema_id)) from None

    def _add_references(self, schema: Schema, found: dict[str, Schema], asked: set[str]) -> None:
        for each in schema.references or ():
            name, subject, version = str(each.name), str(each.subject), each.version or 1
            if name not in asked and not protobuf.is_built_in(name) and len(asked) < MAX_REFERENCES:
                asked.add(name)
                referred = self._client.get_version(subject, version, True, _SERIALIZED).schema
                self._add_references(referred, found, asked)
                found[name] = referred


def _reader(schemas: dict[str, Schema]) -> Reader | None:
    kind = [*schemas.values()][-1].schema_type
    if kind == "JSON":
        return Reader(bytes, debezium.skim)
    texts = {name: each.schema_str or "" for name, each in schemas.items()}
    try:
        return protobuf.reader(texts) if kind == "PROTOBUF" else avro.reader(texts)
    except Exception:  # Each library has errors of its own for a schema that it cannot use.
        return None


def _refusal(schema_id: int, status: int) -> Problem:
    hints = {401: "check its credentials", 403: "check its rights", 404: "check its url"}
    hint = f": {hints[status]} under schema_registry" if status in hints else ""
    return _waiting(f"The Schema Registry answers with HTTP {status}{hint}.", schema_id)


def _waiting(reason: str, schema_id: int) -> Problem:
    return Problem(f"{reason} Records wait for its schema {schema_id}.")
