"""Debezium's other encodings, and the check of transactions, against its plain JSON."""

from statistics import median

from benchmarks.common import filled_topic
from benchmarks.throughput import MESSAGES, ROUNDS, sidecar_rate
from tests.support import changes
from tests.support.encodings import Avro, Protobuf
from tests.support.schema_registry import SchemaRegistry


def measure(kafka, folder):
    def rate(encode, **stream):
        topic = filled_topic(
            kafka, (encode(n, changes.sized("debezium", n)) for n in range(MESSAGES))
        )
        rates = [
            sidecar_rate(folder, topic, {"format": "debezium", **stream}) for _ in range(ROUNDS)
        ]
        topic.delete()
        return median(rates)

    def against_json(own):
        return f"{own / plain:.2f}: {own:,.0f} against {plain:,.0f}"

    plain = rate(lambda number, value: value)
    with SchemaRegistry() as registry:
        for encoding, goal in ((Avro, "0.5"), (Protobuf, "")):
            serialize = registry.serializer(encoding(changes.sized("debezium", 1)))
            own = rate(lambda _, v, f=serialize: f(v), schema_registry={"url": registry.url})
            yield encoding.__name__, against_json(own), goal

    marks = filled_topic(kafka, [])
    own = rate(_in_one_transaction, debezium={"transaction_topic": marks.name})
    yield "JSON, in one transaction that is checked", against_json(own), ""


def _in_one_transaction(number, value):
    return changes.with_transaction(value, "700:1", number // 10 + 1)
