"""The real sidecar against a local service that follows Oracle's manual."""

import json
import os
import signal
import ssl
import time
from datetime import datetime, timedelta, timezone
from hashlib import blake2b

import pytest

from tests.support.alerting import prometheus_config
from tests.support.certificates import Authority
from tests.support.data_streams import ROW, DataStreams, pos
from tests.support.grafana import PANELS, queries
from tests.support.monitoring import Prometheus
from tests.support.sidecar import TOKEN, Sidecar, tlsync
from tests.support.waiting import wait_for

REPORT = "/api/v1/streams/sales/receivers/crm/report"
CHINA = timezone(timedelta(hours=8))
BEHAVIOURS = {
    "text, after the position": {},
    "binary, with the position, in CloudEvents": {
        "binary": True,
        "sends_position_again": True,
        "envelope": False,
        "op_ts": lambda at: datetime.fromtimestamp(at, CHINA).isoformat(),
        "config": {"cloudEventsFormat": True, "qualityOfService": "atLeastOnce"},
    },
}


def shown(number):
    return blake2b(pos(number).encode(), digest_size=8).hexdigest()


@pytest.fixture
def serve(cleanup):
    return lambda **behaviour: cleanup.enter_context(DataStreams(**behaviour))


@pytest.fixture
def password(tmp_path):
    (tmp_path / "password").write_text("first-pa55\n")
    return tmp_path / "password"


@pytest.fixture
def stream_of(password):
    def stream_of(service, *receivers, begin="earliest", **socket):
        login = {"user": "monitor", "password_file": str(password)} if service.password else {}
        return {
            "name": service.name,
            "url": f"{service.url}?token=in-the-query&begin={begin}",
            "socket": login | {"rest_interval": "200ms", "longest_back_off": "100ms"} | socket,
            "receivers": list(receivers),
        }

    return stream_of


@pytest.fixture
def watch(start):
    def watch(*streams):
        return start(Sidecar, {"streams": list(streams)}, flags=["--log-level", "debug"])

    return watch


def assert_nothing_leaks(sidecar):
    text = sidecar.everything_shown()
    for secret in ("p0s", "pa55", "bW9uaXRvcj", "in-the-query", ROW, "Kafka", "Traceback"):
        assert secret not in text


def reconnect(sidecar, tmp_path, *arguments):
    (tmp_path / "token").write_text(TOKEN)
    return tlsync("reconnect", *arguments, "--url", sidecar.url, "--token-file", tmp_path / "token")


@pytest.mark.parametrize("behaviour", BEHAVIOURS.values(), ids=BEHAVIOURS)
def test_nothing_is_missed_or_counted_twice_through_drops_and_restarts(
    behaviour, serve, stream_of, watch, tmp_path
):
    service, file = serve(**behaviour), tmp_path / "position"
    service.commit(1)
    file.write_text(pos(2))
    sidecar = watch(
        stream_of(service, {"name": "crm", "position": {"file": str(file)}}, begin="now")
    )
    sidecar.wait_for_metric("up", 1)

    # Before the first record there is no position, and yet no hole.
    service.wait_for_socket()
    service.refusal = 503
    service.drop()
    sidecar.wait_for_health("warn", "HTTP 503")
    service.commit(2, 3, 3, ago=40)
    service.refusal = None
    sidecar.wait_for_metric("queue_depth", 2)
    assert sidecar.metric("reconnects_total") == 1
    assert 35 < time.time() - sidecar.metric("queue_oldest_timestamp_seconds") < 300

    for number, code in ((4, 1000), (5, 1011)):
        service.drop(code)
        service.commit(number, number)
        wait_for(lambda: sidecar.stream()["socket"]["position"], equals=shown(number))
    sidecar.kill()
    service.commit(6, op="DDL")
    service.commit(7, op="DELETE")
    sidecar.start()
    sidecar.wait_for_metric("operations_total", 1, op="delete")
    assert service.begins[-1] == pos(5)

    file.write_text(pos(7))
    sidecar.wait_for_metric("queue_depth", 0)
    sidecar.wait_for_health("pass", "Up to date.")
    sidecar.wait_for_metric("datastream_at_most_once", 0)
    assert sidecar.metric("operations_total", op="insert") == 7
    assert sidecar.metric("changesets_total") == 9
    assert sidecar.metric("schema_changes_total") == 1
    for name in ("duplicates_total", "invalid_records_total", "blind_spots_total", "gaps_open"):
        assert sidecar.metric(name) == 0
    assert sidecar.health()["status"] == "pass"
    assert_nothing_leaks(sidecar)


def test_a_lost_position_alerts_and_a_person_says_how_to_go_on(serve, stream_of, watch, tmp_path):
    services = [serve(name=how, lost_as=how) for how in ("error", "close", "silence")]
    streams = [stream_of(each, {"name": "crm"}) for each in services]
    streams[2]["socket"]["silent_after"] = "1s"
    sidecar = watch(*streams)
    for service in services:
        service.commit(1)
    sidecar.wait_for_metric("changesets_total", 3)
    for service in services:
        service.commit(2)
    sidecar.wait_for_metric("changesets_total", 6)
    for service in services:
        service.purge()
        service.drop()

    for how in ("error", "close"):
        said = sidecar.wait_for_health("fail", f"{shown(2)} is no longer retained", stream=how)
        assert "OGG-02980" in said and f"tlsync reconnect {how} --from earliest" in said
    assert sidecar.metric("socket_halted", cause="position") == 2
    sidecar.wait_for_health("warn", f"resumed from {shown(2)}, which may be lost", stream="silence")
    assert services[0].begins == ["earliest", pos(2), "now", pos(2), "now", pos(2)]

    for service in services:
        service.commit(3)
    assert sidecar.post("/api/v1/streams/error/reconnect", {"begin": "now"}).code == 409
    done = reconnect(sidecar, tmp_path, "error", "--from", "EARLIEST", "--reason", "purged")
    assert done.returncode == 0, done.stderr
    for name, begin in (("close", "now"), ("silence", "earliest")):
        order = {"begin": begin, "reason": "purged"}
        assert sidecar.post(f"/api/v1/streams/{name}/reconnect", order).code == 200
    sidecar.wait_for_metric("up", 3)
    services[1].commit(4)
    sidecar.wait_for_metric("changesets_total", 9)

    assert sidecar.metric("blind_spots_open") == 3
    assert (sidecar.gaps(), sidecar.metric("socket_halted")) == ([], 0)
    assert sidecar.events(event="reconnect", reason=f"from now, giving up {shown(2)}: purged")
    assert_nothing_leaks(sidecar)


def test_a_service_that_fails_for_everyone_has_lost_no_position(serve, stream_of, watch):
    service = serve()
    service.commit(1)
    sidecar = watch(stream_of(service))
    sidecar.wait_for_metric("changesets_total", 1)
    service.refusal = 500
    service.drop()
    wait_for(lambda: service.begins.count(pos(1)) > 3)
    service.refusal = None
    service.commit(2)
    sidecar.wait_for_metric("changesets_total", 2)


def test_bad_credentials_are_not_retried_until_they_are_rotated(serve, stream_of, watch, password):
    service, other = serve(password="second-pa55"), serve(name="other", password=None)
    sidecar = watch(stream_of(service), stream_of(other, silent_after="1s"))
    sidecar.wait_for_health("fail", "refuses the sidecar's credentials (HTTP 401)")
    assert sidecar.metric("socket_halted", cause="credentials") == 1
    sidecar.wait_for_metric("datastream_rest_up", 0, stream="sales")
    sidecar.wait_for_metric("socket_silent", 1, stream="other")  # So time has passed.
    assert service.refused_logins == 2  # The socket's, and that of REST.

    password.write_bytes(b"\xef\xbb\xbfsecond-pa55\r\n")
    sidecar.wait_for_metric("up", 1, stream="sales")
    sidecar.wait_for_metric("datastream_rest_up", 1, stream="sales")
    assert_nothing_leaks(sidecar)


def test_a_batch_of_16_mb_is_read_and_one_over_the_limit_halts(serve, stream_of, watch):
    service = serve()
    service.commit(*range(16_000), size=1_000)
    sidecar = watch(stream_of(service, max_message="1MiB"))
    sidecar.wait_for_health("fail", "larger than 1,048,576 bytes. Raise max_message")

    sidecar.configure({"streams": [stream_of(service)]})
    os.kill(sidecar.pid, signal.SIGHUP)
    sidecar.wait_for_metric("changesets_total", 16_000)
    assert sidecar.metric("received_bytes_total") > 16_000_000

    service.send("<html>Secret Street</html>")
    service.commit(16_000)
    sidecar.wait_for_metric("changesets_total", 16_001)
    sidecar.wait_for_health("warn", "A recent record is unreadable (malformed)")
    assert_nothing_leaks(sidecar)


def test_a_quiet_socket_is_distinguished_from_a_dead_one_and_rest_is_read(serve, stream_of, watch):
    service = serve()
    sidecar = watch(stream_of(service, silent_after="500ms", timeout="1s"))
    said = sidecar.wait_for_health("warn", "The socket is alive, but no change has come")
    assert "Extract" in said and "lost" not in said
    with service.frozen():
        wait_for(lambda: "The socket is dead" in sidecar.log)
    wait_for(lambda: sidecar.metric("reconnects_total"))

    sidecar.wait_for_metric("datastream_config_changes_total", 0)
    service.config = service.config | {"qualityOfService": "atMostOnce", "rules": [ROW]}
    service.status = "paused"
    sidecar.wait_for_health("warn", "in qualityOfService and rules.")
    sidecar.wait_for_health("warn", "is atMostOnce")
    sidecar.wait_for_health("warn", "the data stream is paused")
    assert sidecar.metric("datastream_config_changes_total") == 1
    service.may_read_config = False
    sidecar.wait_for_health("warn", "HTTP 403. Grant the role Operator")
    assert sidecar.metric("datastream_at_most_once") is None
    assert_nothing_leaks(sidecar)


def test_a_client_certificate_logs_in_and_a_stranger_is_not_trusted(
    serve, stream_of, watch, tmp_path
):
    authority = Authority(tmp_path / "authority")
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=authority.certificate)
    tls.load_cert_chain(*authority.issue("service"))
    tls.verify_mode = ssl.CERT_REQUIRED
    service = serve(tls=tls, password=None)
    files = dict(zip(("cert_file", "key_file"), map(str, authority.issue("sidecar")), strict=True))
    trusting = stream_of(service, ca_file=str(authority.certificate), **files)
    service.commit(1)
    anonymous = stream_of(service, ca_file=str(authority.certificate)) | {"name": "anonymous"}
    sidecar = watch(trusting, anonymous, stream_of(service, **files) | {"name": "wary"})

    sidecar.wait_for_metric("changesets_total", 1, stream="sales")
    sidecar.wait_for_metric("datastream_running", 1, stream="sales")
    sidecar.wait_for_health("warn", "is not trusted", stream="wary")
    assert sidecar.metric("up", stream="wary") == 0
    sidecar.wait_for_health("fail", "refuses the sidecar's certificate", stream="anonymous")


def test_positions_come_from_a_database_a_file_and_reports(
    serve, stream_of, watch, postgres, start, tmp_path
):
    postgres.execute("CREATE TABLE stream_position (pos char(40))")
    query = {"sql": postgres.url(), "query": "SELECT pos FROM stream_position", "grace": "500ms"}
    file = tmp_path / "position.json"
    file.write_text(json.dumps({"pos": pos(1)}))
    service = serve()
    service.commit(1, 2, 3, 4, 5, ago=40)
    receivers = [
        {"name": "crm"},
        {"name": "erp", "position": query, "stall_after": "500ms"},
        {"name": "lake", "position": {"file": str(file), "field": "pos"}},
    ]
    sidecar = watch(stream_of(service, *receivers))
    prometheus = start(Prometheus, prometheus_config(sidecars=[sidecar.address]))
    sidecar.wait_for_metric("queue_depth", 4, receiver="lake")
    sidecar.wait_for_health("warn", "the query gives no position yet", receiver="erp")
    postgres.execute(f"INSERT INTO stream_position VALUES ('{pos(3)}')")
    sidecar.wait_for_health("fail", "Work has waited", receiver="erp")
    assert sidecar.metric("queue_depth", receiver="erp") == 2
    postgres.execute(f"UPDATE stream_position SET pos = '{pos(99)}'")
    sidecar.wait_for_health("warn", f"{shown(99)} has not been found", receiver="erp")
    assert sidecar.metric("queue_depth", receiver="erp") is None

    socket = {"connected": False, "last_record_at": time.time()}
    for instance, number in (("a", 1), ("b", 1), ("a", 2), ("b", 3), ("a", 4)):
        report = {"instance": instance, "position": pos(number), "socket": socket}
        assert sidecar.post(REPORT, report).code == 200
    sidecar.wait_for_health("warn", "Its instances a and b both write its position")
    sidecar.wait_for_health("warn", "its own socket is not connected")
    sidecar.wait_for_metric("queue_depth", 1, receiver="crm")
    assert sidecar.gaps() == []
    assert_nothing_leaks(sidecar)

    def without_data():
        asked = [query for panel in PANELS.values() for query in queries(panel)]
        own = [q for q in asked if any(w in q for w in ("socket_", "datastream_", "position_"))]
        assert own
        return [query for query in own if not prometheus.query(query.replace("orders", "sales"))]

    wait_for(without_data, equals=[])
