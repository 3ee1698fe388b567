import os
import signal

import yaml

from tests.support.control import Connect
from tests.support.waiting import wait_for


def reload(sidecar, change, outcome="configuration reloaded"):
    config, before = yaml.safe_load(sidecar.config_file.read_text()), sidecar.events(event=outcome)
    change(config)
    sidecar.config_file.write_text(yaml.safe_dump(config))
    os.kill(sidecar.pid, signal.SIGHUP)
    return wait_for(lambda: sidecar.events(event=outcome)[len(before) :])[0]


def test_receivers_and_brakes_change_and_no_record_counts_twice(topic, crm, watch, cleanup):
    service, erp = cleanup.enter_context(Connect()), topic.group("erp")
    erp.commit(0)
    sidecar = watch(crm)
    topic.send_chain([3, 7])
    sidecar.wait_for_metric("changesets_total", 2)

    def change(config):
        braked = {"name": "erp", "group": erp.name, "stop_on_gap": True, "brakes": [service.brake]}
        config["streams"][0] |= {"receivers": [braked], "count_operations": False}

    reload(sidecar, change)
    topic.send(12, previous=9)
    wait_for(service.paths, equals=["/stop"])
    assert sidecar.metric("changesets_total") == 3
    assert (sidecar.metric("reconnects_total"), sidecar.metric("duplicates_total")) == (0, 0)
    assert [each.labels["receiver"] for each in sidecar.samples("queue_depth")] == ["erp"]


def test_a_wrong_configuration_leaves_the_old_one_in_force(topic, crm, watch):
    sidecar = watch(crm)
    refused = "configuration not reloaded"
    assert "unknown key" in reload(sidecar, lambda c: c.update(strems=[]), refused)["detail"]
    sidecar.wait_for_metric("config_reload_successful", 0)
    sidecar.wait_for_health("warn", "The old configuration is in force")
    topic.send(7, previous=-1)
    sidecar.wait_for_metric("queue_depth", 1)

    reload(sidecar, lambda config: config.pop("strems"))
    sidecar.wait_for_metric("config_reload_successful", 1)
    assert "restart" in reload(sidecar, lambda c: c.update(state="other.db"), refused)["detail"]


def test_a_gap_waits_for_its_stream_to_be_configured_again(kafka, topic, new_topic, crm, watch):
    sidecar = watch(crm, stop_on_gap=True)
    topic.send(7, previous=-1)
    crm.commit(1)
    topic.send(12, previous=9)
    gap = sidecar.wait_for_only_gap(state="reached")
    streams = yaml.safe_load(sidecar.config_file.read_text())["streams"]

    reload(sidecar, lambda c: c.update(streams=[{"name": "b", "topic": new_topic(kafka).name}]))
    sidecar.wait_for_health("warn", "orders/crm has an open gap or a stop")
    assert "orders" not in sidecar.get("/metrics").text
    sidecar.restart()

    reload(sidecar, lambda config: config.update(streams=streams))
    assert sidecar.get("/gate/orders/crm").code == 423
    sidecar.wait_for_metric("received_offset", 2)
    sidecar.wait_for_only_gap(id=gap["id"], state="reached")
