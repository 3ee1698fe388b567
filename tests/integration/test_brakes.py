"""Brakes against real receivers and a real authorizer."""

import pytest
from confluent_kafka.admin import AclBinding

from tests.support.control import Connect, freezing, run_command
from tests.support.kafka import result
from tests.support.secure_kafka import SecureKafka
from tests.support.waiting import wait_for


def enforcement(sidecar):
    return (sidecar.receiver("crm")["stop"] or {}).get("enforcement")


def test_a_command_stops_a_consumer_that_checks_nothing(topic, crm, java_receiver, watch):
    # Its session must outlast the freeze, even on a busy machine.
    receiver = java_receiver(crm, checks_order=False, properties={"session.timeout.ms": 120_000})
    topic.send(3, previous=-1)
    wait_for(crm.committed, equals=1)
    sidecar = watch(crm, brakes=[freezing(receiver)], checks_order=False)

    run_command(sidecar, "stop", "orders", "crm")
    sidecar.wait_for_metric("stop_enforced", 1)
    topic.send(7, previous=3)
    sidecar.wait_for_metric("queue_depth", 1)
    sidecar.settle(seconds=1)
    assert receiver.applied() == [3]

    run_command(sidecar, "resume", "orders", "crm")
    wait_for(lambda: set(receiver.applied()), equals={3, 7})


def test_a_stop_survives_a_kill_between_the_latch_and_the_brake(topic, crm, watch, cleanup):
    service = cleanup.enter_context(Connect())
    sidecar = watch(crm, brakes=[service.brake], stop_on_gap=True)
    service.actions["/stop"] = sidecar.kill  # It dies before it hears whether the brake held.
    topic.send(7, previous=-1)
    topic.send(12, previous=9)
    wait_for(lambda: not sidecar.running)

    service.actions.clear()
    topic.delete()  # Now the stop can only come from the saved state.
    sidecar.start()
    assert sidecar.get("/gate/orders/crm").code == 423
    wait_for(lambda: enforcement(sidecar), equals="enforced")
    assert service.paths() == ["/stop", "/stop"]
    assert sidecar.metric("stops_total") == 1


def test_a_brake_that_fails_is_reported_and_tried_again(crm, watch, cleanup):
    service = cleanup.enter_context(Connect())
    service.status = 500
    sidecar = watch(crm, brakes=[service.brake])
    run_command(sidecar, "stop", "orders", "crm")
    sidecar.wait_for_health("warn", "The brake http failed to stop it")
    assert (sidecar.metric("brakes_failing"), sidecar.metric("stop_enforced")) == (1, 0)

    service.status = 202
    wait_for(lambda: enforcement(sidecar), equals="enforced")
    assert sidecar.metric("brakes_failing") == 0
    assert len(sidecar.events(event="brake failed")) == 1


def test_it_brakes_although_the_stop_cannot_be_saved(crm, watch, cleanup, tmp_path):
    service = cleanup.enter_context(Connect())
    settings = {"state": str(tmp_path / "no-such-folder" / "tlsync.db")}
    sidecar = watch(crm, brakes=[service.brake], settings=settings)
    assert sidecar.get("/gate/orders/crm").code == 503
    assert "This is not saved" in run_command(sidecar, "stop", "orders", "crm")
    wait_for(service.paths, equals=["/stop"])


@pytest.fixture(scope="module")
def open_kafka(tmp_path_factory):
    """A topic with no ACL is open to everyone."""
    properties = {"allow.everyone.if.no.acl.found": "true"}
    with SecureKafka(tmp_path_factory.mktemp("open-kafka"), properties=properties) as kafka:
        for user in ("crm", "audit", "monitor", "brake"):
            kafka.add_user(user)
        kafka.allow("brake", "broker", "kafka-cluster", "alter")
        yield kafka


@pytest.fixture
def braked(open_kafka, new_topic, watch):
    def braked():
        topic = new_topic(open_kafka)
        crm = topic.group("crm")
        crm.commit(0)
        login = {k: v for k, v in open_kafka.client_config("brake").items() if "sasl" in k}
        brake = {"kafka_acl": {"principal": "User:crm", "kafka": login}}
        client = open_kafka.client_config("monitor")
        return topic, crm, watch(crm, client=client, brakes=[brake], checks_order=False)

    return braked


def denial(topic):
    return AclBinding("topic", topic.name, "literal", "User:crm", "*", "read", "deny")


def test_an_acl_stops_one_consumer_and_never_locks_the_others_out(
    open_kafka, braked, java_receiver
):
    topic, crm, sidecar = braked()
    receiver, other = (
        java_receiver(group, checks_order=False, properties=open_kafka.java_config(group.receiver))
        for group in (crm, topic.group("audit"))
    )
    topic.send(3, previous=-1)
    wait_for(lambda: receiver.applied() == other.applied() == [3], timeout=60)

    sidecar.wait_for_health("warn", "has no ACL, and its first would lock every other client out")
    before = open_kafka.acls()
    run_command(sidecar, "stop", "orders", "crm")
    wait_for(lambda: enforcement(sidecar), equals="brake failed")
    assert open_kafka.acls() == before

    open_kafka.allow("*", "topic", topic.name, "all")
    before = open_kafka.acls()
    wait_for(lambda: enforcement(sidecar), equals="enforced", timeout=60)
    wait_for(lambda: receiver.retries("Not authorized"))
    assert open_kafka.acls() == before | {denial(topic)}
    topic.send(7, previous=3)
    wait_for(other.applied, equals=[3, 7])
    sidecar.wait_for_metric("received_revision", 7)
    assert receiver.applied() == [3]

    run_command(sidecar, "resume", "orders", "crm")
    wait_for(receiver.applied, equals=[3, 7])
    assert open_kafka.acls() == before
    assert "brake-secret" not in sidecar.everything_shown()


def test_a_denial_that_was_there_before_is_not_removed(open_kafka, braked):
    topic, _, sidecar = braked()
    open_kafka.allow("*", "topic", topic.name, "all")
    result(open_kafka.admin.create_acls([denial(topic)]))
    wait_for(lambda: denial(topic) in open_kafka.acls())
    run_command(sidecar, "stop", "orders", "crm")
    wait_for(lambda: enforcement(sidecar), equals="enforced")
    sidecar.restart()
    run_command(sidecar, "resume", "orders", "crm")
    wait_for(lambda: sidecar.receiver("crm")["brakes"], equals={})
    assert denial(topic) in open_kafka.acls()


def test_recover_takes_its_own_credentials(open_kafka, braked, tmp_path):
    topic, crm, sidecar = braked()
    topic.send(7, previous=-1)
    crm.commit(1)
    topic.send(12, previous=9)
    topic.send_chain([7, 8, 9, 12])
    sidecar.wait_for_metric("received_offset", 6)
    file = tmp_path / "admin.properties"
    apply = ("recover", "orders", "crm", "--apply", "-y", "--kafka-config", file)

    def save(properties):
        lines = ["\ufeff# Saved on Windows", *(f"{k} = {v} " for k, v in properties.items())]
        file.write_text("\r\n".join(lines))

    save(open_kafka.client_config() | {"sasl.password": "not-this"})
    said = run_command(sidecar, *apply, status=2)
    assert "credentials" in said and "not-this" not in said
    save(open_kafka.client_config())
    run_command(sidecar, *apply)
    assert crm.committed() == 2
