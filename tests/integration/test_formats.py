import time

import pytest

from tests.support.alerting import prometheus_config
from tests.support.changes import BUILDERS, row, transaction_mark, with_transaction
from tests.support.encodings import Avro
from tests.support.grafana import PANELS, queries
from tests.support.monitoring import Prometheus
from tests.support.schema_registry import SchemaRegistry
from tests.support.waiting import wait_for


@pytest.mark.parametrize("format", ["goldengate", "dataworks"])
def test_a_stream_of_changes_is_measured_and_a_jump_is_no_gap(format, topic, crm, watch):
    sidecar = watch(crm, format=format)
    began_ms = int(time.time() - 40) * 1000
    images = {10: row(1), 9000: row(2), 500: row(3), 9001: row(4, city="Secret")}
    values = [BUILDERS[format](n, image=each, time_ms=began_ms + n) for n, each in images.items()]
    end = topic.send_bytes(*values, values[-1]) + 1
    sidecar.wait_for_metric("operation_bytes_total", sum(map(len, [*values, values[-1]])))
    crm.commit(end)

    sidecar.wait_for_metric("commit_latency_seconds_count", 4)
    assert sidecar.metric("commit_latency_seconds_bucket", le="30.0") == 0
    for name in ("duplicates_total", "disorder_total", "schema_changes_total"):
        assert sidecar.metric(name) == 1
    assert (sidecar.gaps(), sidecar.health()["status"]) == ([], "pass")

    topic.send_bytes(BUILDERS["debezium"](1, image=row(1, city="Secret")))
    sidecar.wait_for_health("warn", f"set to {format}, but its records look like debezium")
    assert sidecar.metric("wrong_format", looks_like="debezium") == 1
    assert "Secret" not in sidecar.everything_shown()


def test_the_dashboard_shows_a_load_a_schema_change_and_disorder(topic, crm, watch, start):
    sidecar = watch(crm, format="debezium")
    prometheus = start(Prometheus, prometheus_config(sidecars=[sidecar.address]))
    debezium = BUILDERS["debezium"]
    topic.send_bytes(debezium(1, "r", "notes"), debezium(2), debezium(9, image={"id": 9}))

    def shown():
        titles = (
            "Schema changes so far",
            "Changes out of order so far",
            "Tables in their first load",
        )
        asked = [query for title in titles for query in queries(PANELS[f"changes: {title}"])]
        return [
            (of.get("table"), value) for query in asked for of, value in prometheus.query(query)
        ]

    wait_for(shown, equals=[("public.orders", 1), ("none", 0), (None, 1)])
    topic.send_bytes(debezium(5), debezium(1, "r", "notes", snapshot="last"))
    wait_for(shown, equals=[("public.orders", 1), ("public.orders", 1), (None, 0)])


def test_the_dashboard_and_the_doctor_show_that_transactions_are_checked(
    kafka, topic, crm, new_topic, watch, start
):
    marks = new_topic(kafka)
    settings = {"debezium": {"transaction_topic": marks.name}}
    sidecar = watch(crm, format="debezium", stream_settings=settings)
    prometheus = start(Prometheus, prometheus_config(sidecars=[sidecar.address]))
    topic.send_bytes(with_transaction(BUILDERS["debezium"](1), "7:1", 1))
    sidecar.wait_for_metric("changesets_total", 1)
    marks.send_bytes(transaction_mark("7:2", {"public.orders": 1}))

    (query,) = queries(PANELS["changes: Transactions so far"])
    wait_for(lambda: {of["outcome"] for of, n in prometheus.query(query) if n}, equals={"complete"})
    sidecar.wait_for_metric("doctor_risk", 0, check="transactions")


def test_records_wait_for_a_registry_that_is_away(topic, crm, watch, cleanup):
    registry, debezium = cleanup.enter_context(SchemaRegistry()), BUILDERS["debezium"]
    settings = {"schema_registry": {"url": registry.url.replace("//", "//me:Secret@")}}
    sidecar = watch(crm, format="debezium", stream_settings=settings, stop_on_gap=True)
    registry.status, avro = 503, registry.serializer(Avro(debezium(1)))
    crm.commit(topic.send_bytes(avro(debezium(1)), avro(debezium(2))) + 1)
    sidecar.wait_for_health("warn", "The Schema Registry answers with HTTP 503")

    registry.status = None
    sidecar.wait_for_metric("changesets_total", 2)
    wait_for(lambda: sidecar.health()["status"], equals="pass")
    assert (sidecar.stream()["invalid"], sidecar.gaps()) == ({}, [])
    assert "Secret" not in sidecar.everything_shown()
