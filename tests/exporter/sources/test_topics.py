"""What the configuration says that the ledger may assume."""

import pytest

from exporter.config import Config
from exporter.runtime.discovery import with_discovered
from exporter.sources.topics import CLIENTS_PER_CLUSTER, kafka_tasks, stream_topics

UNCOMMITTED = {"isolation.level": "READ_UNCOMMITTED"}


def topic_of(**stream):
    (topic,) = stream_topics(Config.model_validate({"streams": [{"name": "orders", **stream}]}))
    return topic


@pytest.mark.parametrize(
    ("stream", "isolation"),
    [
        ({}, "read_committed"),
        ({"isolation": "Read_Uncommitted"}, "read_uncommitted"),
        ({"kafka": UNCOMMITTED}, "read_uncommitted"),
        ({"kafka": UNCOMMITTED, "isolation": "read_committed"}, "read_committed"),
    ],
)
def test_the_isolation_is_the_streams_or_else_the_clients(stream, isolation):
    assert topic_of(**stream).isolation == isolation


@pytest.mark.parametrize(
    ("stream", "seconds"),
    [({}, 0), ({"format": "headers"}, 30), ({"format": "headers", "late_after": "0s"}, 0)],
)
def test_only_tlsync_is_known_to_send_one_message_at_a_time(stream, seconds):
    assert topic_of(**stream).settings.late_after == seconds


@pytest.mark.parametrize(
    ("format", "receiver", "checks_order"),
    [
        ("tlsync", {}, True),
        ("tlsync", {"idempotent": True}, False),
        ("headers", {}, None),
        ("headers", {"checks_order": False}, False),
    ],
)
def test_whether_a_receiver_checks_order_may_be_left_to_its_guard(format, receiver, checks_order):
    topic = topic_of(format=format, receivers=[{"name": "crm", **receiver}])
    assert topic.settings.receivers[0].checks_order is checks_order


@pytest.mark.parametrize(("group", "purges"), [("counts", True), ("audit", False)])
def test_only_its_own_application_purges_a_repartition_topic(group, purges):
    topic = topic_of(topic="counts-by-key-repartition", receivers=[{"name": "a", "group": group}])
    assert topic.settings.receivers[0].purges == purges


@pytest.mark.parametrize(
    ("keys", "configured", "discovered"),
    [
        ({}, (1, 30), (15, 60)),
        ({"stale_after": "20s"}, (1, 20), (5, 20)),
        ({"poll_interval": "1s"}, (1, 30), (1, 30)),
    ],
)
def test_discovered_streams_are_polled_less_often_by_default(keys, configured, discovered):
    keys |= {"streams": [{"name": "orders"}], "discover": [{"topics": ".*"}]}
    config = Config.model_validate(keys)
    config = with_discovered(config, [(config.discover[0], {"other": []})], [], [])

    paces = [(t.settings.poll_interval, t.settings.stale_after) for t in stream_topics(config)]
    assert paces == [configured, discovered]


@pytest.mark.parametrize(("topics", "clients"), [(100, CLIENTS_PER_CLUSTER), (1, 100)])
def test_streams_share_clients_unless_they_read_one_topic(topics, clients):
    streams = [{"name": f"s{n}", "topic": f"t{n % topics}"} for n in range(100)]
    config = Config.model_validate({"streams": streams})
    tails = [t for t in kafka_tasks(config, stream_topics(config)) if t.name.startswith("tail")]

    assert (len(tails), sum(len(tail.settings) for tail in tails)) == (clients, 100)
