"""The text of /metrics, which prometheus-client's parser must read as it was meant."""

from dataclasses import replace as with_fields

import pytest
from msgspec.structs import replace
from prometheus_client.parser import text_string_to_metric_families

from exporter.features.registry import CATALOGUE
from exporter.metrics.model import of_stream
from exporter.metrics.prometheus import Exposition
from tests.exporter.metrics.test_golden import status


def with_streams(*names, **fields):
    (stream,) = (whole := status()).streams
    return replace(whole, streams=[replace(stream, name=name, **fields) for name in names])


def series(exposition, status, **options):
    families = text_string_to_metric_families(exposition.render(status, **options)[0].decode())
    return [sample for family in families for sample in family.samples]


def test_only_a_stream_that_has_changed_is_rendered_again():
    read = []
    exposition = Exposition([of_stream("size", "", lambda s: read.append(s.name) or s.bytes)])
    before = with_streams("same", "changed", "gone")
    same, changed, _ = before.streams
    series(exposition, before)
    read.clear()
    after = series(exposition, replace(before, streams=[same, replace(changed, bytes=7)]))

    assert read == ["changed"]
    sizes = {each.labels["stream"]: each.value for each in after if each.name == "tlsync_size"}
    assert sizes == {"same": same.bytes, "changed": 7}


def test_the_processs_series_follow_the_status_though_no_stream_has_changed():
    exposition, before = Exposition(CATALOGUE), status()
    series(exposition, before)
    after = series(exposition, replace(before, storage_problem="full"))

    assert [each.value for each in after if each.name == "tlsync_state_saved"] == [0]


def test_a_scrape_that_fails_leaves_no_half_rendered_stream():
    up = next(metric for metric in CATALOGUE if metric.name == "tlsync_up")
    answers = iter([lambda status: 1 / 0, up.samples])
    exposition, same = Exposition([with_fields(up, samples=lambda s: next(answers)(s))]), status()
    with pytest.raises(ZeroDivisionError):
        exposition.render(same)

    assert "tlsync_up" in {each.name for each in series(exposition, same)}


@pytest.mark.parametrize("name", ['a"b', "a\\n", "a\nb", "{0}", "%s", "ü 名"])
def test_a_name_stays_text(name):
    found = series(Exposition(CATALOGUE), with_streams(name))
    assert {each.labels["stream"] for each in found if each.labels} == {name}


def test_series_may_be_asked_for_by_name():
    names = {"tlsync_up", "tlsync_commit_latency_seconds_count", "process_cpu_seconds_total"}
    assert {each.name for each in series(Exposition(CATALOGUE), status(), names=names)} == names


def test_two_streams_of_one_topic_give_kafka_exporters_series_once():
    two = replace(with_streams("a", "b", brokers=1), serves_kafka_exporter=True)
    found = series(Exposition([]), two)
    keys = [(each.name, *each.labels.items()) for each in found if each.name.startswith("kafka_")]

    assert len(keys) == len(set(keys)) > 5
