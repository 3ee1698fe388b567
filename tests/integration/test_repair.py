"""The steps of a repair by the sidecar: hooks, deletions, a busy sender, and a kill at each."""

import json
import shlex

import pytest
from confluent_kafka import Producer

from tests.campaign.worker import Worker
from tests.support.control import Connect, run_command
from tests.support.live import UpsertSink
from tests.support.sidecar import Sidecar
from tests.support.topic import ORIGIN
from tests.support.vault import VAULT, latest_repair, recover, wait_for_gaps, wait_until_held
from tests.support.waiting import wait_for

POSITION, LAST = "TLSync.lastSentRevisionAtDate", "TLSync.lastSendMessageRevision"
PAUSED = "com.top_logic.util.sched.Scheduler.KafkaProducerTask"


class Flood(Worker):
    """Sends so fast that no run of copies stays unbroken."""

    pause = 0.001

    def __init__(self, topic, record):
        super().__init__()
        self._topic, self._record, self.count = topic, record, 0
        settings = {"linger.ms": 0, "enable.idempotence": True}
        self._producer = Producer(topic.kafka.own_client_config() | settings)

    def step(self):
        self.count += 1
        self._producer.produce(self._topic.name, partition=0, **self._record(self.count))
        self._producer.flush()


def with_a_missing_changeset(topic, crm, sidecar):
    topic.send_chain([3, 7])
    crm.commit(2)
    topic.send(12, previous=9)
    sidecar.wait_for_only_gap(state="reached")


def properties(database):
    return dict(database.execute('SELECT "propKey", "propValue" FROM "TL_PROPERTIES"'))


def test_the_sql_hook_asks_toplogic_only_for_what_is_missing(topic, crm, watch, tl_properties):
    before = {"system_id": "77", POSITION: "12@99", f"{POSITION}.lock": "12@99", LAST: "12"}
    for key, value in before.items():
        tl_properties.set(key, value)
    sidecar = watch(crm, stream_settings={"repair": {"resend": {"sql": tl_properties.url}}})
    with_a_missing_changeset(topic, crm, sidecar)
    assert "that of origin 77, and not of -5" in recover(sidecar, status=1)
    assert properties(tl_properties) == before

    tl_properties.set("system_id", ORIGIN)
    tl_properties.set(f"{POSITION}.lock", "15@100")  # Its task is in a round.
    sidecar.post("/api/v1/streams/orders/repair", {"resume": True})
    wait_for(lambda: any("Tell the senders" in s["title"] for s in latest_repair(sidecar)["steps"]))
    sidecar.settle(1)
    assert (properties(tl_properties)[LAST], properties(tl_properties)[PAUSED]) == ("12", "true")

    tl_properties.set(POSITION, "15@100")
    told = {POSITION: "7@1", f"{POSITION}.lock": "7@1", LAST: "7", PAUSED: "false"}
    wait_for(lambda: properties(tl_properties), equals=told | {"system_id": ORIGIN})
    topic.send_chain([8, 9, 12], previous=7)
    wait_for(lambda: latest_repair(sidecar)["outcome"], equals="repaired")
    assert (crm.committed(), sidecar.receiver("crm")["stop"]) == (3, None)


def test_the_printed_sql_does_what_the_hook_does(topic, crm, watch, tl_properties):
    for key in (POSITION, f"{POSITION}.lock", LAST):
        tl_properties.set(key, "12")
    with_a_missing_changeset(topic, crm, sidecar := watch(crm))
    plan = json.loads(run_command(sidecar, "recover", "orders", "--json", status=1))["plans"]["crm"]
    states = []
    for step in plan["steps"][1:5]:
        for statement in step["commands"]:
            tl_properties.execute(statement)
        states.append([properties(tl_properties)[key] for key in (PAUSED, POSITION, LAST)])
    assert states == [*[["true", "12", "12"]] * 2, ["true", "7@1", "7"], ["false", "7@1", "7"]]


def test_command_and_http_hooks_get_the_origin_as_data(topic, crm, watch, cleanup, tmp_path):
    origin, told = "$(reboot); 'x'", tmp_path / "told"

    def send(revision, previous):
        link = {"origin": origin, "revision": revision, "previous": previous}
        topic.send_bytes(b"row", headers={f"tlsync-{k}": str(v) for k, v in link.items()})

    sender = cleanup.enter_context(Connect({"/resend": lambda: (send(2, 1), send(3, 2))}))
    script = f'echo "$0 $TLSYNC_STREAM $TLSYNC_ORIGIN" >> {shlex.quote(str(told))}'
    hooks = {name: {"command": ["sh", "-c", script, name]} for name in ("pause", "unpause")}
    hooks["resend"] = {"http": f"http://{sender.address}/resend"}
    sidecar = watch(crm, format="headers", checks_order=True, stream_settings={"repair": hooks})
    send(1, -1)
    crm.commit(1)
    send(3, 2)
    sidecar.wait_for_only_gap(after="1")

    sender.status = 500
    sender.actions, actions = {}, sender.actions
    assert "The hook resend failed" in recover(sidecar, status=1)
    assert told.read_text().splitlines() == [f"{v} orders {origin}" for v in ("pause", "unpause")]
    sender.status, sender.actions = 200, actions
    recover(sidecar, "--resume")
    method, _, _, body = sender.requests[-1]
    assert (method, json.loads(body)) == (
        "POST",
        {"stream": "orders", "origin": origin, "after": "1"},
    )
    assert crm.committed() == 2


def lose_8_and_9(topic, crm, sidecar):
    topic.send_chain([7, 8, 9, 12])
    crm.commit(1)
    wait_until_held(sidecar, topic)
    topic.delete_records(before=3)


def test_a_jammed_receiver_is_named_and_then_healed_by_a_deletion(topic, crm, watch, java_receiver):
    sidecar, receiver = watch(crm, stream_settings={"vault": VAULT}), java_receiver(crm)
    topic.send(7, previous=-1)
    wait_for(crm.committed, equals=1)
    receiver.stop()
    topic.send_chain([8, 9, 12], previous=7)
    wait_until_held(sidecar, topic)
    topic.delete_records(before=3)
    receiver.start()
    wait_for(receiver.retries)
    wait_for_gaps(sidecar)

    said = recover(sidecar, "--resume", "--wait", "3s", status=1)
    assert "[you]  Move crm to the copies" in said
    assert "End the receiver's process" in said
    assert sidecar.receiver("crm")["stop"]
    assert "are deleted" in recover(sidecar, "--resume", "--delete-records")
    wait_for(receiver.applied, equals=[7, 8, 9, 12])
    assert topic.end() == 7  # The second run found the copies of the first.


@pytest.mark.parametrize(
    "flags", [["crm"], ["--resume", "--wait", "3s"]], ids=["command", "sidecar"]
)
def test_a_deletion_weighs_every_group_on_the_topic(kafka, topic, crm, start, flags):
    audit, stranger = topic.group("audit"), topic.group("stranger")
    audit.commit(0)
    streams = [
        {"name": name, "topic": topic.name, "receivers": [{"name": g.receiver, "group": g.name}]}
        for name, g in (("orders", crm), ("books", audit))
    ]
    sidecar = start(Sidecar, {"kafka": kafka.client_config(), "streams": streams})
    topic.send_chain([3, 7])
    crm.commit(2)
    topic.send(12, previous=9)
    topic.send_chain([8, 9, 12], previous=7)
    sidecar.wait_for_metric("received_offset", 12)
    sidecar.settle()
    with crm.member():
        sidecar.wait_for_metric("receiver_members", 1, receiver="crm")
        said = recover(sidecar, "--delete-records", *flags, status=1)
        assert "For audit of books, deleting would drop" in said
        audit.commit(2), stranger.commit(1)
        sidecar.wait_for_metric("committed_offset", 2, receiver="audit")
        assert stranger.name in recover(sidecar, "--delete-records", *flags, status=1)
        assert topic.start() == 0
        stranger.commit(3)
        recover(sidecar, "--delete-records", *flags)
    assert topic.start() == 3


def test_a_sender_that_breaks_every_run_is_paused(topic, crm, watch, cleanup):
    def changeset(number):
        return {"value": topic.changeset(number, previous=number - 1 or -1, body=b" " * 2_000)}

    flood = Flood(topic, changeset)
    service = cleanup.enter_context(Connect({"/pause": flood.stop, "/unpause": flood.start}))
    hooks = {name: {"http": f"http://{service.address}/{name}"} for name in ("pause", "unpause")}
    sidecar = watch(crm, stream_settings={"vault": VAULT, "repair": hooks})
    with flood:
        wait_for(lambda: (sidecar.metric("vault_records") or 0) > 2_000)
        topic.delete_records(before=1_000)
        wait_for_gaps(sidecar)
        assert "[done] Unpause the senders" in recover(sidecar, "--resume")
    assert service.paths() == ["/pause", "/unpause"]
    sidecar.wait_for_only_gap(state="repaired")


def test_a_busy_sender_need_not_pause_for_an_upsert_sink(topic, crm, watch):
    flood, sink = Flood(topic, lambda n: {"key": str(n % 500), "value": str(n)}), UpsertSink(crm)
    sidecar = watch(crm, format="raw", idempotent=True, stream_settings={"vault": VAULT})
    with flood:
        wait_for(lambda: (sidecar.metric("vault_records") or 0) > 1_000)
        topic.delete_records(before=800)
        wait_for_gaps(sidecar)
        recover(sidecar, "--resume")
    newest = {b"%d" % (n % 500): b"%d" % n for n in range(1, flood.count + 1)}
    with sink:
        wait_for(crm.committed, equals=topic.end())
    assert sink.values == newest


def test_a_repair_goes_on_after_a_kill_at_each_step(topic, crm, watch, cleanup):
    """The simulation kills it at every command and between any two copies."""
    brake = cleanup.enter_context(Connect())
    stream = {"vault": VAULT, "repair": {"automatic": True}}
    sidecar, seen = watch(crm, brakes=[brake.brake], stream_settings=stream), set()
    lose_8_and_9(topic, crm, sidecar)

    def kill_at_new_step():
        run = latest_repair(sidecar)
        steps = {(step["title"], step["done"]) for step in run["steps"]}
        if "/resume" in brake.paths():
            assert crm.committed() >= 4, "It was resumed over the hole."
        if not steps <= seen:
            sidecar.kill()
            seen.update(steps)
            sidecar.start()
        return run["outcome"]

    assert wait_for(kill_at_new_step, timeout=120) == "repaired"
    assert len(topic.offsets()) >= 4 and brake.paths()[-1] == "/resume"
    sidecar.wait_for_only_gap(state="repaired")
    assert sidecar.metric("repairs_total") == 1


def test_an_automatic_repair_keeps_to_a_hold_and_to_a_persons_stop(topic, crm, watch):
    sidecar = watch(crm, stream_settings={"vault": VAULT, "repair": {"automatic": True}})
    run_command(sidecar, "hold", "orders", "--for", "1h")
    run_command(sidecar, "stop", "orders", "crm", "--reason", "its database is being moved")
    lose_8_and_9(topic, crm, sidecar)
    wait_for_gaps(sidecar)
    sidecar.settle(1)
    assert (topic.end(), sidecar.metric("receiver_repairing")) == (4, 0)

    sidecar.post("/api/v1/streams/orders/hold", {"seconds": 0})
    sidecar.wait_for_metric("repairs_total", 1, outcome="repaired")
    assert "being moved" in sidecar.receiver("crm")["stop"]["reason"]
