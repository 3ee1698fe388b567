"""Debezium's other encodings, and the check of transactions, against its plain JSON."""

from statistics import median

from benchmarks.common import filled_topic
from benchmarks.throughput import MESSAGES, sidecar_rate
from tests.support import changes
from tests.support.encodings import Avro, Protobuf
from tests.support.schema_registry import SchemaRegistry

ROUNDS = 5


def measure(kafka, folder):
    def filled(encode):
        events = (encode(n, changes.sized("debezium", n)) for n in range(MESSAGES))
        return filled_topic(kafka, events)

    def rate(topic, **stream):
        return sidecar_rate(folder, topic, {"format": "debezium", **stream})

    def against_json(encode, **stream):
        """The two take turns, since the machine's speed drifts from minute to minute."""
        topic = filled(encode)
        rounds = [(rate(topic, **stream), rate(json_topic)) for _ in range(ROUNDS)]
        topic.delete()
        own, plain = map(median, zip(*rounds, strict=True))
        ratios = [each / of_json for each, of_json in rounds]
        spread = f"rounds from {min(ratios):.2f} to {max(ratios):.2f}"
        return f"{median(ratios):.2f}: {own:,.0f} against {plain:,.0f} ({spread})"

    json_topic = filled(lambda number, value: value)
    with SchemaRegistry() as registry:
        for encoding, goal in ((Avro, "0.5"), (Protobuf, "")):
            serialize = registry.serializer(encoding(changes.sized("debezium", 1)))
            text = against_json(
                lambda _, v, f=serialize: f(v), schema_registry={"url": registry.url}
            )
            yield encoding.__name__, text, goal

    marks = filled_topic(kafka, [])
    text = against_json(_in_one_transaction, debezium={"transaction_topic": marks.name})
    yield "JSON, in one transaction that is checked", text, ""


def _in_one_transaction(number, value):
    return changes.with_transaction(value, "700:1", number // 10 + 1)
