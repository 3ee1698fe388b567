"""Two replicas on PostgreSQL. `make failover-campaign` has many more failovers."""

import os
import signal
from contextlib import ExitStack, closing
from threading import Event
from types import SimpleNamespace

import pytest

from exporter.features.repair.errors import Interrupted
from exporter.features.repair.progress import RepairProgress
from exporter.features.repair.state import RepairRequest, RepairRun
from exporter.features.repair.writer import TopicWriter
from exporter.features.vault.records import KafkaRecord
from exporter.model.clock import Clock
from exporter.model.lease import Lease
from exporter.workers import StreamClient
from tests.support import replicas as faults
from tests.support.control import Connect, run_command
from tests.support.replicas import PASSWORD, Replicas
from tests.support.sidecar import tlsync
from tests.support.vault import VAULT, latest_repair, wait_for_gaps, wait_until_held
from tests.support.waiting import wait_for

CRM = "/api/v1/streams/orders/receivers/crm"


@pytest.fixture
def brake(cleanup):
    return cleanup.enter_context(Connect())


@pytest.fixture
def config(topic, crm, brake):
    receiver = {"name": "crm", "group": crm.name, "stop_on_gap": True, "brakes": [brake.brake]}
    stream = {"name": "orders", "topic": topic.name, "vault": VAULT, "receivers": [receiver]}
    return {"kafka": topic.kafka.client_config(), "streams": [stream]}


@pytest.fixture
def pair(start, config, postgres, topic, crm):
    pair = start(Replicas, config, postgres)
    topic.send_chain([7, 8, 9, 12])
    crm.commit(1)
    wait_until_held(pair, topic)
    pair.record_writers()
    yield pair
    assert pair.writes()[1] == 0 and pair.failures() == []
    assert PASSWORD not in "".join(each.everything_shown() for each in pair.both)


def test_a_standby_forwards_and_then_takes_over_with_all_that_was_known(pair, topic, crm, brake):
    standby = pair.standby
    assert (standby.get("/readyz").code, standby.metric("leader")) == (200, 0)
    assert standby.health(receiver="crm")["checks"]["orders/crm"][0]["state"] == "ok"
    assert standby.get("/health?receiver=no%26one").json()["error"].endswith("'no&one'.")
    wait_for(lambda: standby.events(event="standby", leader=f"http://{pair.leader.advertised}"))
    assert "<title>" in standby.get("/").text
    assert standby.post(f"{CRM}/stop", {}, token="wrong").code == 401
    assert standby.post("/api/v1/replicas/heartbeat", {}).code == 403

    topic.delete_records(before=3)
    wait_for_gaps(standby)
    alert = {"stream": "orders", "receiver": "crm", "action": "stop-receiver"}
    answer = standby.post("/api/v1/alerts", {"alerts": [{"status": "firing", "labels": alert}]})
    assert "already_stopped" in answer.text
    assert (standby.get("/gate/orders/crm").code, standby.get("/health").code) == (423, 503)
    assert 'stream="orders"' not in standby.get("/metrics").text
    run_command(standby, "hold", "orders", "--for", "1h")
    pair.wait_for_metric("stop_enforced", 1)
    (gap,) = pair.gaps()

    with pair.failover(faults.killed):
        assert [each["id"] for each in pair.gaps()] == [gap["id"]]
        assert (pair.metric("held"), pair.metric("stop_enforced")) == (1, 1)
    run_command(pair.standby, "recover", "orders", "--apply", "--resume", "--yes")
    assert (crm.committed(), topic.end(), brake.paths()) == (4, 7, ["/stop", "/resume"])

    with pair.failover(faults.terminated):
        assert pair.metric("repairs_total", outcome="repaired") == 1


def test_a_paused_leader_leaves_its_repair_to_the_next_and_then_does_nothing(
    pair, topic, crm, brake
):
    with ExitStack() as member:
        member.enter_context(crm.member())  # The repair waits for it to leave.
        topic.delete_records(before=3)
        wait_for_gaps(pair)
        pair.post("/api/v1/streams/orders/repair", {"resume": True})
        wait_for(lambda: "Move crm to the copies" in str(latest_repair(pair)["steps"]))

        with pair.failover(faults.paused, meanwhile=member.close):
            wait_for(lambda: latest_repair(pair)["outcome"], equals="repaired")

    pair.settle()
    assert (crm.committed(), topic.end(), brake.paths()) == (4, 7, ["/stop", "/resume"])
    assert (pair.metric("repairs_total"), pair.metric("receiver_stopped")) == (1, 0)


def test_an_isolated_leader_may_stop_but_not_resume_and_hands_its_stop_over(pair, brake):
    with pair.failover(faults.isolated) as former:
        former.wait_for_health("fail", "The state database postgresql://")
        assert (former.metric("leader"), former.metric("up")) == (0, 1)
        assert "not saved" in run_command(former, "stop", "orders", "crm", "--reason", "a doubt")
        wait_for(brake.paths, equals=["/stop"])
        for path in (f"{CRM}/resume", "/api/v1/streams/orders/repair"):
            assert "Only a leader" in former.post(path, {}).json()["error"]
        assert pair.receiver("crm")["stop"] is None

    assert wait_for(lambda: pair.receiver("crm")["stop"])["reason"] == "a doubt"
    run_command(pair, "resume", "orders", "crm")
    wait_for(lambda: brake.paths()[-1], equals="/resume")


@pytest.mark.parametrize(
    ("stream", "stops"),
    [({}, 1), ({"format": "raw"}, 0), ({"repair": {"automatic": True}}, 0)],
    ids=["repaired in its sight", "replayed with no revisions", "repaired within seconds"],
)
def test_an_isolated_leader_leaves_a_gap_to_the_next_if_that_may_repair_it_unseen(
    start, config, postgres, topic, crm, stream, stops
):
    config["streams"][0] |= stream
    pair = start(Replicas, config, postgres)
    topic.send_chain([7, 8, 9, 12])
    crm.commit(1)
    wait_until_held(pair, topic)
    labels = {"action": "stop-receiver", "stream": "orders", "receiver": "crm"}

    with crm.member(), pair.failover(faults.isolated) as former:  # No repair can move a member.
        topic.delete_records(before=3)
        former.wait_for_metric("gaps_total", 1)
        former.post("/api/v1/alerts", {"alerts": [{"status": "firing", "labels": labels}]})
        pair.wait_for_metric("stops_total", 1)
        former.settle()
        former.wait_for_metric("stops_total", stops)


@pytest.mark.parametrize("was_saved", [True, False], ids=["its records saved", "none saved"])
def test_a_loss_that_a_cut_off_leader_saw_is_one_gap_of_the_next(
    start, config, postgres, topic, brake, was_saved
):
    """No link reveals it later, and the next leader finds only an empty topic."""
    config["streams"][0]["format"] = "raw"
    pair = start(Replicas, config, postgres)
    former, standby = pair.both

    def send():
        topic.send_bytes(b"a", b"b", b"c")
        former.wait_for_metric("queue_depth", 3)
        former.settle()

    pair.settle()
    if was_saved:
        send()
    with standby.to_database.refusing(), ExitStack() as outage:
        outage.enter_context(former.to_database.refusing())
        former.wait_for_metric("leader", 0)
        if not was_saved:
            send()
        topic.recreate()
        wait_for(brake.paths, equals=["/stop"])
        cut = outage.pop_all()
    with cut:
        pair.leader = standby
        wait_for(lambda: former.metric("up"), equals=None)
        standby.wait_for_only_gap(cause="reset", records=3, in_vault=was_saved)
    assert standby.metric("stops_total") == 1


def test_while_the_database_is_away_a_gap_stops_and_nothing_is_lost(pair, topic, crm, brake):
    leader, standby = pair.both
    with leader.to_database.refusing(), standby.to_database.refusing():
        for each in pair.both:
            each.wait_for_health("fail", "cannot be reached")
        topic.delete_records(before=3)
        wait_for(brake.paths, equals=["/stop"])
        assert (standby.get("/gate/orders/crm").code, standby.metric("up")) == (423, None)
        assert standby.post(f"{CRM}/resume", {"force": True, "reason": "now"}).code == 503

    leader.wait_for_metric("state_saved", 1)
    topic.send(13, previous=12)
    leader.wait_for_metric("vault_records", 5)
    with pair.failover(faults.database_refusing) as former:
        wait_for(lambda: former.metric("up"), equals=None)
        former.wait_for_health("fail", "cannot be reached")
        assert former.get("/gate/orders/crm").code == 423
        wait_for_gaps(pair)
    assert (pair.metric("gaps_total"), brake.paths()) == (1, ["/stop"])


def test_a_state_that_cannot_be_read_is_left_alone_and_no_gap_stops(pair, topic, brake, postgres):
    pair.standby.stop(), pair.leader.stop()
    change = (
        f"SET ROLE {pair.schema}; DROP TRIGGER IF EXISTS note ON parts; UPDATE parts SET version"
    )
    postgres.execute(f"{change} = version + 90")
    topic.delete_records(before=3)

    replica = pair.leader.start()
    replica.wait_for_health("fail", "upgrade tlsync")
    replica.wait_for_metric("gaps_open", 1)
    replica.settle()
    assert (replica.get("/gate/orders/crm").code, brake.paths()) == (503, [])

    run_command(replica, "hold", "orders", "--for", "1h")
    postgres.execute(f"{change} = version - 90")
    replica.wait_for_metric("leader", 1)
    replica.wait_for_only_gap(cause="deleted")
    assert (replica.metric("held"), brake.paths()) == (1, [])
    pair.standby.start()


def test_a_replica_that_cannot_start_leaves_the_lock_to_the_other(config, postgres, tmp_path):
    config["streams"][0]["vault"] = VAULT | {"key_file": "key"}  # In the folder of each.
    pair = Replicas(tmp_path, config, postgres)
    for each in pair.both:
        (each.folder / "key").write_text("k" * 32)
    with pair:
        (pair.standby.folder / "key").unlink()
        pair.leader.stop()
        pair.standby.wait_for_health("fail", "cannot be loaded by this replica (vault.key_file")

        pair.leader.start().wait_for_metric("leader", 1)


def test_a_standby_says_which_of_its_streams_no_one_watches(pair, config):
    standby, others = pair.standby, [*config["streams"], {"name": "books"}]
    standby.configure(config | standby.own | {"streams": others, "labels": {"cluster": "eu"}})
    os.kill(standby.pid, signal.SIGHUP)

    standby.wait_for_health("fail", "has a leader that does not watch books")
    standby.wait_for_metric("state_saved", 0, cluster="eu")


def test_the_vault_is_exported_and_purged_in_the_database(pair, monkeypatch):
    monkeypatch.setenv("STATE_PASSWORD", PASSWORD)
    own = ["orders", "--config", pair.standby.config_file]

    assert len(tlsync("vault", "export", *own, "--all").stdout.splitlines()) == 4
    assert "is erased" in tlsync("vault", "purge", *own, "--yes").stdout

    pair.wait_for_metric("vault_records", 3)  # It reads the queue again.


def test_copies_that_wait_in_the_producer_are_dropped_when_the_lease_ends(topic):
    lease = Lease()
    engine = SimpleNamespace(lease=lease, clock=Clock())
    run = RepairRun(1, RepairRequest("ada"), [], started_at=0)
    progress = RepairProgress(StreamClient(engine, "orders", Event()), run)

    def copies():
        yield from (KafkaRecord(offset, 0, None, b"copy", []) for offset in range(100))
        lease.end()

    with closing(TopicWriter(topic.name, topic.kafka.client_config())) as writer:
        writer.connect(writer.limits())
        with pytest.raises(Interrupted):
            writer.write(0, progress.leased(copies()))

    assert (topic.send_bytes(b"next"), lease.replaying) == (0, {"orders"})
