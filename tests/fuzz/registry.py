"""Debezium in Avro and Protobuf, whose schemas come from a registry on loopback."""

from contextlib import suppress
from functools import cache

from exporter.config import StreamConfig
from exporter.formats.schema_registry import HEADER_BYTES, avro, registry_of
from tests.support import changes
from tests.support.encodings import Avro, Protobuf
from tests.support.schema_registry import SchemaRegistry
from tlsync import Unreadable, debezium

_IMAGE = changes.row(1, coupon=None, paid=True)
_EVENTS = [changes.debezium(30, op, image=_IMAGE) for op in "cudr"]
ENCODINGS = {"avro": Avro(_EVENTS[0]), "protobuf": Protobuf(_EVENTS[0])}
BODIES = {name: list(map(each.encode, _EVENTS)) for name, each in ENCODINGS.items()}
AVRO_SCHEMAS = [
    ENCODINGS["avro"].schema.encode(),
    b'{"type":"record","name":"A","fields":[{"name":"a","type":["null","A"]},'
    b'{"name":"b","type":{"type":"array","items":{"type":"fixed","name":"F","size":2}}}]}',
]


@cache
def _server():
    return SchemaRegistry().__enter__()  # It runs until the process ends.


def settings():
    return {"url": _server().url}


@cache
def header(name):
    return _server().serializer(ENCODINGS[name])(_EVENTS[0])[:HEADER_BYTES]


@cache
def _client():
    return registry_of(StreamConfig(name="s", format="debezium", schema_registry=settings()))


def decoder(name, data):
    """The fast skim must agree with the full decoder, or with the skim of the same event in JSON.

    Those two differ only where `lsn` contradicts `sequence`, which Debezium never writes.
    """
    value = header(name) + data
    skimmed = _client().skim(value)
    with suppress(Unreadable):
        change = debezium.decode(as_json := _client().to_json(value))
        if skimmed and skimmed != debezium.skim(as_json) and change.position is not None:
            assert skimmed[1:] == (change.position, change.source_ms)
        return change


def avro_schema(data):
    """The client takes any exception for a bad schema or record, so only a crash or hang counts."""
    with suppress(Exception):
        reader = avro.reader({"schema": data.decode()})
        for body in (BODIES["avro"][0], b"\x02" * 100_000):
            with suppress(Exception):
                reader.skim(body)
            reader.to_json(body)
