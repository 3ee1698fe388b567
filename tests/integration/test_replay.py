"""Each way in which Kafka loses records is undone, while the senders go on sending."""

from contextlib import ExitStack

import pytest

from tests.support import losses
from tests.support.alerting import alertmanager_config, prometheus_config
from tests.support.inbox import Inbox
from tests.support.kafka import Kafka
from tests.support.monitoring import Alertmanager, Prometheus
from tests.support.ports import free_port
from tests.support.replay_scene import STREAMS, Scene
from tests.support.vault import latest_repair, recover
from tests.support.waiting import wait_for


@pytest.fixture
def scene(cleanup, tmp_path, postgres):
    def scene(kafka, automatic=False):
        return Scene(cleanup.enter_context(ExitStack()), tmp_path, kafka, postgres, automatic)

    return scene


def undo_by_command(scene, fault, count):
    scene.lose(fault)
    with scene.sending():
        scene.wait_for_gaps(count)
        for stream in STREAMS:
            said = recover(scene.sidecar, "--resume", stream=stream)
            assert "[done] Replay from the vault" in said
            assert "[done] Resume" in said
    scene.wait_until_equal()


def test_one_command_undoes_retention_and_a_wiped_broker(scene, start):
    scene = scene(start(Kafka))
    faults = losses.retention, losses.wiped_broker
    for count, fault in enumerate(faults, 1):
        undo_by_command(scene, fault, count)
    sidecar = scene.sidecar
    assert {gap["state"] for gap in sidecar.gaps()} == {"repaired"}
    assert sidecar.metric("repairs_total", outcome="repaired") == 2 * len(faults)
    assert sidecar.metric("gaps_total", receiver="erp") == 0
    assert sidecar.metric("gaps_total", receiver="lake") == 0
    assert "Secret" not in sidecar.everything_shown()
    assert all(b"Secret" not in file.read_bytes() for file in sidecar.folder.glob("tlsync.db?wal"))


def test_one_command_undoes_an_unclean_election(scene, start):
    undo_by_command(scene(start(Kafka, brokers=3)), losses.unclean_election, 1)


def test_an_automatic_repair_of_a_deletion_and_a_recreated_topic_pages_no_one(
    scene, start, cleanup, tmp_path
):
    scene = scene(start(Kafka), automatic=True)
    sidecar, people = scene.sidecar, cleanup.enter_context(Inbox())
    addresses = {"a": sidecar.address, "b": f"127.0.0.1:{free_port()}", "people": people.address}
    manager = start(Alertmanager, alertmanager_config(**addresses, token_file=tmp_path / "token"))
    start(
        Prometheus, prometheus_config(sidecars=[sidecar.address], alertmanagers=[manager.address])
    )

    for count, fault in enumerate((losses.deleted_records, losses.recreated_topic), 1):
        scene.lose(fault)
        with scene.sending():
            for stream in STREAMS:
                sidecar.wait_for_metric("repairs_total", count, stream=stream, outcome="repaired")
        scene.wait_until_equal()
    assert latest_repair(sidecar)["who"] == "automatic repair"
    assert not [post for post in people.posts if post.path == "/pager"]

    # The same rules do page for a loss that needs a person.
    scene.sender.sent.append(scene.sender.sent[-1] + 2)
    scene.sender.send(1)
    (page, *_) = wait_for(lambda: [post for post in people.posts if post.path == "/pager"])
    assert {alert["labels"]["alertname"] for alert in page.body["alerts"]} == {"TLSyncGap"}
    assert latest_repair(sidecar)["needs_person"]
