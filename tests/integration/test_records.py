"""Records that cannot be read, the headers format, and dead letters."""

import struct

from tests.support.sidecar import tlsync
from tests.support.topic import Topic
from tests.support.waiting import wait_for
from tests.support.wire import send_with_header_name

LAUGHS = b'<!DOCTYPE a [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><changeset rev="8">&b;</changeset>'


def wait_until_counted(sidecar, reason, offset):
    def last():
        invalid = sidecar.stream()["last_invalid"]
        return invalid and (invalid["reason"], invalid["offset"])

    wait_for(last, equals=(reason, offset))


def chain(revision, previous, origin=b"eu"):
    values = {"tlsync-origin": origin, "tlsync-revision": revision, "tlsync-previous": previous}
    return list(values.items())


def test_bad_records_are_counted_with_reason_and_offset_and_the_tail_goes_on(
    kafka, new_topic, watch
):
    topic = new_topic(kafka, config={"max.message.bytes": str(10**8)})
    crm = topic.group("crm")
    crm.commit(0)
    sidecar = watch(crm)
    topic.send(7, previous=-1)
    good = topic.changeset(8, previous=7, body=b'<add type="Order" id="row-data"></add>')
    header = good[: good.index(b"<changeset")]
    bad = [
        ("truncated", good[:-5]),
        ("truncated", b""),
        ("foreign", b'{"order": "row-data"}'),
        ("null", None),
        ("unknown_version", good.replace(b"2.0.0", b"3.0.0")),
        ("foreign", header + LAUGHS),
        ("malformed", header + b'<changeset rev="' + b"9" * 100_000 + b'"></changeset>'),
        ("malformed", header + b"<changeset " + b'a="' * 300_001 + b"</changeset>"),
        ("foreign", b"<" * 50_000_000),
    ]
    for reason, value in bad:
        wait_until_counted(sidecar, reason, topic.send_bytes(value))

    huge = b'<add type="File" id="1"><prop value="' + b"A" * 50_000_000 + b'"/></add>'
    topic.send(8, previous=7, body=huge)
    last = topic.changeset(9, previous=8, body=b'<add type="a&quot;} 1\n\xff" id="1"></add>')
    topic.send_bytes(last, headers=[("tl-message-id", None), ("other", b"\xff")])

    sidecar.wait_for_metric("received_revision", 9)
    assert sidecar.metric("changesets_total") == 3
    assert sidecar.metric("operations_total", table="File") == 1
    assert sidecar.metric("invalid_records_total") == len(bad)
    assert sidecar.metric("invalid_records_total", reason="foreign") == 3
    sidecar.wait_for_health("warn", "offset 9 of partition 0 is unreadable (foreign)")
    assert sidecar.gaps() == []
    assert "row-data" not in sidecar.everything_shown()


def test_the_headers_format_finds_a_gap_and_outlives_bad_headers(topic, crm, watch):
    sidecar = watch(crm, format="headers")
    topic.send_bytes(b"any payload", headers=chain(b"7", b"-1"))
    for headers in [
        None,
        chain(None, b"7"),
        chain(b"8", b"7", origin=b"\xff\xfe"),
        chain(b"eight", b"7"),
    ]:
        wait_until_counted(sidecar, "bad_headers", topic.send_bytes(b"", headers=headers))
    # So many, as Python stops checking a call's result once it has made that call often.
    send_with_header_name(topic, b"\xff\xfe", count=60)
    wait_until_counted(sidecar, "bad_headers", 64)

    topic.send_bytes(None, headers=[*chain(b"8", b"7"), ("trace", None)])
    topic.send_bytes(b"", headers=chain(b"12", b"9"))

    sidecar.wait_for_only_gap(origin="eu", cause="missing", after="8", through="9")
    assert sidecar.metric("invalid_records_total") == 64

    topic.send_bytes(b"", headers=chain(b"1", b"-1", origin=b"\x1b[2J[bold]"))
    sidecar.wait_for_metric("changesets_total", 4)
    screen = tlsync("status", "--url", sidecar.url).stdout
    assert "\\x1b[2J[bold]" in screen
    assert "\x1b" not in screen


def test_dead_letters_are_counted_by_origin_topic_and_error_class(kafka, crm, watch, cleanup):
    letters = Topic(kafka)
    cleanup.callback(letters.close)
    sidecar = watch(crm, dead_letter_topic=letters.name)
    sidecar.wait_for_metric("dead_letters", 0)
    assert sidecar.health()["status"] == "pass"

    letters.create()  # As its first letter would.
    sidecar.settle()
    connect = [
        ("__connect.errors.topic", b"orders"),
        ("__connect.errors.offset", b"17"),
        ("__connect.errors.exception.class.name", b"org.apache.kafka.connect.errors.DataException"),
        ("__connect.errors.exception.message", b"row-data"),
    ]
    republished_by_spring = [
        ("kafka_dlt-original-topic", b"orders"),
        ("kafka_dlt-original-offset", struct.pack(">q", 200)),
        ("kafka_dlt-exception-cause-fqcn", b"java.io.IOException"),
        ("kafka_dlt-original-topic", b"orders-retry"),
        ("kafka_dlt-exception-cause-fqcn", b"java.sql.SQLException"),
    ]
    unusable = [("kafka_dlt-original-topic", None), ("kafka_dlt-exception-fqcn", b"\xff row-data")]
    letters.send_bytes(b"a", b"b", headers=connect)
    letters.send_bytes(b"c", headers=republished_by_spring)
    letters.send_bytes(None, headers=unusable)
    letters.send_bytes(b"e")

    sidecar.wait_for_metric("dead_letters_total", 5)
    assert {
        (each.labels["origin_topic"], each.labels["error_class"]): each.value
        for each in sidecar.samples("dead_letter_errors_total")
    } == {
        ("orders", "org.apache.kafka.connect.errors.DataException"): 2,
        ("orders", "java.sql.SQLException"): 1,
        ("unknown", "unknown"): 2,
    }
    sidecar.wait_for_health("warn", f"A dead letter arrived in {letters.name}")
    assert "row-data" not in sidecar.everything_shown()

    letters.delete_records(before=3)
    sidecar.wait_for_metric("dead_letters", 2)
    assert sidecar.metric("dead_letters_total") == 5
    assert sidecar.gaps() == []
