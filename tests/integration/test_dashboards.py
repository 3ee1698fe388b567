"""The dashboards' queries, on a Prometheus that watches two sidecars of one stream."""

import math
import shlex
import time
from datetime import UTC, datetime

from dashboards.states import WORDS
from tests.support.alerting import prometheus_config
from tests.support.grafana import BOARDS, PANELS, cell_link, first_screen, queries, table_row
from tests.support.monitoring import Prometheus
from tests.support.sidecar import Sidecar, tlsync
from tests.support.waiting import wait_for
from tests.support.web import request

COUNTS = ("Open gaps", "Stopped", "Stuck", "Lagging", "Cannot tell", "Sidecars down")
# TL-Sync has none of these. test_formats.py gives them data.
OF_DATABASE_CHANGES = ("schema_changes_total", "disorder_total", "first_load_running")
OF_DATABASE_CHANGES += ("transactions_total",)
OF_DATA_STREAMS = ("socket_", "datastream_", "position_")  # See test_data_streams.py.
TO_DO = PANELS["overview: What to do"]
RECEIVERS = "/api/v1/streams/orders/receivers"


def glance(prometheus):
    """The worst state, and the counts that are not 0. None stands for no data."""

    def tile(title):
        (query,) = queries(PANELS[f"overview: {title}"])
        return next((value for _, value in prometheus.query(query)), None)

    counts = {title: count for title in COUNTS if (count := tile(title)) != 0}
    return WORDS[tile("Worst state")][0], counts


def to_do(prometheus, alert):
    """The rows of that alert's name, each with its time in seconds."""
    (query,) = queries(TO_DO)
    rows = [table_row(TO_DO, of) | {"Since": ms / 1000} for of, ms in prometheus.query(query)]
    return [row for row in rows if row["Runbook"] == alert]


def empty_on_opening(prometheus):
    panels = first_screen(BOARDS["stream"]) + first_screen(BOARDS["overview"])
    return [panel["title"] for panel in panels if not any(map(prometheus.query, queries(panel)))]


def without_data(prometheus):
    return [
        (title, query)
        for title, panel in PANELS.items()
        for query in queries(panel)
        if not any(name in query for name in OF_DATABASE_CHANGES + OF_DATA_STREAMS)
        if all(math.isnan(value) for _, value in prometheus.query(query))
    ]


def test_the_dashboards_follow_a_run_with_a_gap(kafka, topic, crm, new_topic, start):
    letters = new_topic(kafka)
    receiver = {"name": "crm", "group": crm.name, "dead_letter_topic": letters.name}
    stream = {"name": "orders", "topic": topic.name, "receivers": [receiver]}
    stream["vault"] = {"max_bytes": "10MiB"}
    receiver["full_load"] = {"tables": ["Order"]}
    job = {"name": "nightly", "stream": "orders", "receiver": "crm", "zone": "UTC"}
    config = {"kafka": kafka.client_config(), "streams": [stream]}
    # With no earlier day, the merge is not late at any hour.
    config["jobs"] = [job | {"deadline": "06:00", "since": datetime.now(UTC).date()}]
    sidecar, observer = start(Sidecar, config), start(Sidecar, config)
    # Scraped twice, the observer stands for two replicas that both export the stream.
    targets = prometheus_config(sidecars=[sidecar.address], replicas=[observer.address] * 2)
    prometheus = start(Prometheus, targets)

    def send(revision, previous):
        return topic.send(revision, previous=previous, commit_time_ms=int(time.time() * 1000))

    crm.commit(send(12_000_005, -1) + 1)
    # The topic has one replica, which is a risk.
    wait_for(lambda: glance(prometheus), equals=("At risk", {}), ignoring=[KeyError], timeout=60)
    wait_for(lambda: empty_on_opening(prometheus), equals=[])

    # Rates need a sample from before each counter's step.
    wait_for(lambda: len(prometheus.query("tlsync_up == 1")), equals=3)
    wait_for(lambda: len(prometheus.query("tlsync_dead_letters_total == 0")), equals=3)
    crm.commit(send(12_000_007, 12_000_005) + 1)
    letters.send_bytes(b"set aside")
    send(12_000_012, 12_000_009)
    wait_for(lambda: len(prometheus.query("tlsync_gaps_open == 1")), equals=3)
    wait_for(lambda: glance(prometheus), equals=("Gap", {"Open gaps": 1}))

    def gap_texts():
        alerts = [a for a in prometheus.alerts() if a["labels"]["alertname"] == "TLSyncGap"]
        return ["12000007 through 12000009." in a["annotations"]["description"] for a in alerts]

    wait_for(gap_texts, equals=[True, True])

    assert sidecar.post(f"{RECEIVERS}/crm/stop", {"reason": "a gap"}).code == 200
    wait_for(lambda: prometheus.query("tlsync_stop_enforced == 0"))
    assert glance(prometheus) == ("Gap", {"Open gaps": 1})

    def obey_and_glance():
        assert sidecar.post(f"{RECEIVERS}/crm/report", {"stopped": True}).code == 200
        return glance(prometheus)

    wait_for(obey_and_glance, equals=("Gap, stopped", {"Open gaps": 1, "Stopped": 1}))

    # Three processes report the gap, and its one row leads to the sidecar that holds the stop.
    (row,) = to_do(prometheus, "TLSyncGap")
    assert (row["Where"], row["Why"]) == ("orders / crm", "Changesets never reached the topic")
    assert abs(row["Since"] - sidecar.gaps()[0]["opened_at"]) < 1
    assert row["Run"] == f"tlsync recover orders crm --url {sidecar.url}"
    assert "12000009" in tlsync(*shlex.split(row["Run"])[1:]).stdout
    assert cell_link(TO_DO, row, "Monitor page") == f"{sidecar.url}/?stream=orders&receiver=crm"
    runbook, anchor = cell_link(TO_DO, row, "Runbook").split("#")
    assert f'id="{anchor}"' in request(runbook).text
    wait_for(lambda: len(to_do(prometheus, "TLSyncDeadLetters")), equals=1)

    def report_and_look():
        report = {"queue_depth": 1, "queue_oldest_at": time.time(), "stage_seconds": {"write": 1}}
        assert sidecar.post(f"{RECEIVERS}/crm/report", report).code == 200
        return without_data(prometheus)

    wait_for(report_and_look, equals=[])

    sidecar.kill()
    observer.kill()
    unknown = dict.fromkeys(COUNTS) | {"Cannot tell": 1, "Sidecars down": 2}
    wait_for(lambda: glance(prometheus), equals=("Not watched", unknown))
    down = {row["Where"] for row in to_do(prometheus, "TLSyncExporterDown")}
    assert down == {sidecar.address, "replicated"}
