"""One workload through each of Debezium's forms. The counts must equal what the SQL did."""

import json
import tarfile
from contextlib import ExitStack, closing

from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from exporter.formats.schema_registry.client import SchemaRegistry
from tests.support import changes
from tests.support.connect import PLUGINS, ConnectWorker
from tests.support.encodings import JsonSchema, Protobuf, framed
from tests.support.java import QUICK_START
from tests.support.ports import free_port
from tests.support.process import Process
from tests.support.shop import PostgresShop
from tests.support.sidecar import Sidecar
from tests.support.topic import Topic
from tests.support.waiting import wait_for
from tests.support.web import request
from tlsync.debezium import skim

DONE = {"snapshot": 5, "insert": 4, "update": 2, "delete": 1}
ADDED = "op,schema,table,source.ts_ms,snapshot,sequence"


class Apicurio(Process):
    def __init__(self, folder):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}/apis"
        self.confluent_url = f"{self.url}/ccompat/v7"
        with tarfile.open(next(PLUGINS.glob("apicurio-registry-app-*.tar.gz"))) as archive:
            archive.extractall(folder, filter="data")
        http = ["-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={port}"]
        jar = next(folder.glob("*-runner.jar"))
        super().__init__(folder, ["java", *QUICK_START, *http, "-jar", jar])

    def is_ready(self):
        return request(f"{self.confluent_url}/subjects").code == 200


def _forms(registry):
    def converter(name, options):
        return {"value.converter": name} | {f"value.converter.{k}": v for k, v in options.items()}

    def flattened(options):
        options["type"] = "io.debezium.transforms.ExtractNewRecordState"
        return {"transforms": "flat"} | {f"transforms.flat.{k}": v for k, v in options.items()}

    apicurio = {"url": f"{registry.url}/registry/v2", "auto-register": True, "as-confluent": True}
    apicurio |= {"use-id": "contentId", "headers.enabled": False}
    avro = converter(
        "io.apicurio.registry.utils.converter.AvroConverter",
        {f"apicurio.registry.{key}": value for key, value in apicurio.items()},
    ) | {"schema.name.adjustment.mode": "avro"}
    cloud_events = "io.debezium.converters.CloudEventsConverter"
    rewritten = flattened({"add.fields": ADDED, "delete.tombstone.handling.mode": "rewrite"})
    return {
        "Avro": avro,
        "CloudEvents": converter(cloud_events, {}),
        "CloudEvents without schemas": converter(cloud_events, {"json.schemas.enable": False}),
        "Flattened, with fields": rewritten,
        "Flattened, with headers": flattened({"add.headers": ADDED}),
        "Flattened, in Avro": rewritten | avro,
    }


def run(folder, kafka, postgres):
    with ExitStack() as stack:
        registry = stack.enter_context(Apicurio(folder / "registry"))
        connect = stack.enter_context(ConnectWorker(folder / "connect", kafka))

        def watch(name, topic, **settings):
            stream = {"name": "orders", "topic": topic, "format": "debezium", **settings}
            stream["schema_registry"] = {"url": registry.confluent_url}
            return Sidecar(folder / name, {"kafka": kafka.client_config(), "streams": [stream]})

        for name, settings in _forms(registry).items():
            shop = PostgresShop(postgres)
            debezium = {"transaction_topic": f"{shop.name}.transaction"} if name == "Avro" else {}
            with watch(name, shop.topic("orders"), debezium=debezium) as sidecar:
                _change_a_table(shop, connect, settings, sidecar)
                if debezium:
                    sidecar.wait_for_metric("transactions_total", 3, outcome="complete")
                    _check_skims(kafka, shop.topic("orders"), registry)
            yield name, "Every count is right"

        for name, serialize in _serializers(registry).items():
            topic = Topic(kafka).create()
            topic.send_bytes(*(serialize(changes.debezium(n)) for n in (1, 2, 3, 3)))
            topic.send_bytes(framed(999_999, b""))
            with watch(name, topic.name) as sidecar:
                wait_for(lambda: _counts(sidecar), equals=({"insert": 4}, {"unknown_schema": 1}))
                assert sidecar.stream()["duplicates"] == 1
            yield name, "Every count is right, and an unknown id is named"


def _change_a_table(shop, connect, settings, sidecar):
    shop.execute(shop.insert("orders", 5))
    connect.configure(shop.name, shop.connector(**settings))
    wait_for(lambda: _counts(sidecar), equals=({"snapshot": 5}, {}))
    shop.execute(shop.insert("orders", 3), "UPDATE orders SET note = null WHERE id < 3")
    shop.execute("DELETE FROM orders WHERE id = 3")
    shop.execute("ALTER TABLE orders ADD COLUMN day date")
    shop.execute("INSERT INTO orders VALUES (100, 'Secret', '20000-01-01')")
    wait_for(lambda: _counts(sidecar), equals=(DONE, {}))
    stream = sidecar.stream()
    table = {"table": "public.orders", "schema_changes": 1, "disorder": 0, "loading": False}
    assert (stream["changes"]["tables"], stream["duplicates"]) == ([table], 0), json.dumps(stream)
    assert "Secret" not in sidecar.everything_shown()


def _check_skims(kafka, topic, registry):
    """The sidecar skims only when it is behind, which so small a workload never makes it."""
    reader = SchemaRegistry({"url": registry.confluent_url})
    with closing(Consumer(kafka.own_client_config() | {"group.id": "skims"})) as consumer:
        partitions = consumer.list_topics(topic).topics[topic].partitions
        consumer.assign([TopicPartition(topic, each, 0) for each in partitions])
        messages = consumer.consume(sum(DONE.values()) + DONE["delete"], 60)  # With tombstones.
    values = [each.value() for each in messages if each.value()]
    skims = [(reader.skim(each), skim(reader.to_json(each))) for each in values]
    assert all((own and own[1:]) == (of_json and of_json[1:]) for own, of_json in skims), skims
    assert any(own and own[0] != of_json[0] for own, of_json in skims), "All went through fastavro."


def _counts(sidecar):
    stream = sidecar.stream()
    return {each["op"]: each["count"] for each in stream["operations"]}, stream["invalid"]


def _serializers(registry):
    """Confluent's converters are not on Maven Central, so its Python client writes these."""
    client = SchemaRegistryClient({"url": registry.confluent_url})
    protobuf = Protobuf(changes.debezium(1))
    serializer = ProtobufSerializer(protobuf.type, client, {"subject.name.strategy.type": "TOPIC"})
    context = SerializationContext("protobuf", MessageField.VALUE)
    json_id = client.register_schema("json-value", Schema(JsonSchema.schema, JsonSchema.kind))
    return {
        "Protobuf": lambda value: serializer(protobuf.message(value), context),
        "JSON Schema": lambda value: framed(json_id, value),
    }
