"""What a real alert says to run is run in a shell, and its links are opened."""

import os
import shlex
import subprocess
from pathlib import Path
from urllib.parse import quote

from tests.support.alerting import prometheus_config
from tests.support.monitoring import Prometheus
from tests.support.sidecar import TLSYNC, Sidecar
from tests.support.waiting import wait_for
from tests.support.web import request

STREAM, RECEIVER = "eu/orders", "-Bob's $HOME & co"


def paste(line):
    """With no TLSYNC_URL and no token, as in the shell of someone who was just paged."""
    env = {"PATH": f"{Path(TLSYNC).parent}:{os.defpath}", "COLUMNS": "200"}
    done = subprocess.run(line, shell=True, env=env, capture_output=True, text=True, timeout=120)
    assert done.stderr == ""
    return done.returncode, done.stdout


def test_the_command_of_an_alert_runs_as_pasted(topic, crm, start):
    topic.send_chain([3, 7])
    crm.commit(2)
    other = topic.group("audit")
    receivers = [{"name": RECEIVER, "group": crm.name}, {"name": "audit", "group": other.name}]
    stream = {"name": STREAM, "topic": topic.name, "receivers": receivers}
    sidecar = start(Sidecar, {"kafka": topic.kafka.client_config(), "streams": [stream]})
    # As a replica, whose `instance` is no address.
    prometheus = start(Prometheus, prometheus_config(replicas=[sidecar.address]))

    def annotations_of(name, **labels):
        wanted = labels | {"alertname": name}
        return wait_for(
            lambda: [a for a in prometheus.alerts() if wanted.items() <= a["labels"].items()],
            timeout=90,
        )[0]["annotations"]

    topic.send(12, previous=9)  # 8 and 9 are lost.
    gap = annotations_of("TLSyncGap", receiver=RECEIVER)
    assert "after revision 7 through 9. The cause is `missing`" in gap["description"]
    assert gap["description"].splitlines()[-1] == gap["command"]
    status, plan = paste(gap["command"])
    assert status == 1
    assert shlex.quote(RECEIVER) in plan
    assert "[to do] Have origin -5 send all after revision 7 again" in plan

    assert request(gap["monitor_url"]).code == 200
    page, anchor = gap["runbook_url"].split("#")
    assert f'id="{anchor}"' in request(page).text

    # The next two alerts are still pending, and have their annotations already.
    status, risks = paste(annotations_of("TLSyncLossRisk", check="replication")["command"])
    assert (status, "RISK replication" in risks) == (1, True)

    route = f"/api/v1/streams/{quote(STREAM, safe='')}/receivers/{quote(RECEIVER, safe='')}/stop"
    assert sidecar.post(route, {"reason": "for the gap"}).code == 200
    status, said = paste(annotations_of("TLSyncStopped")["command"])
    assert (status, "for the gap" in said, "audit" in said) == (1, True, False)
