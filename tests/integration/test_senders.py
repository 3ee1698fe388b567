"""A sender's progress in PostgreSQL."""

import pytest

from exporter.config import SenderConfig
from exporter.features.senders.progress import ProgressQuery, SenderProgress
from tests.support.sidecar import Sidecar
from tests.support.topic import ORIGIN
from tests.support.waiting import wait_for

POSITION = "TLSync.lastSentRevisionAtDate"


def read(url, query=None):
    return ProgressQuery(SenderConfig(sql=url, progress_query=query)).read_progress()


def test_a_jammed_sender_fails_health_once_its_revisions_may_be_read(
    start, kafka, topic, crm, tl_properties
):
    topic.send_chain([7, 8])
    crm.commit(2)
    tl_properties.set("system_id", ORIGIN)
    tl_properties.set("TLSync.lastSendMessageRevision", 8)
    tl_properties.set(POSITION, "40@1700000000000")
    tl_properties.commit_revision(41)
    stream = {
        "name": "orders",
        "topic": topic.name,
        "sender": {"sql": tl_properties.url_of_reader("secret"), "stall_after": "1s"},
        "receivers": [{"name": "crm", "group": crm.name}],
    }
    config = {"kafka": kafka.client_config(), "streams": [stream], "doctor": {"interval": "1s"}}
    sidecar = start(Sidecar, config, env={"DB_PASSWORD": "secret"})

    sidecar.wait_for_health("warn", "permission denied for table REVISION")
    sidecar.wait_for_metric("doctor_risk", 0, check="sender_ahead")  # Its checkpoint is read.
    assert sidecar.metric("sender_stalled") is None

    tl_properties.execute('GRANT SELECT ON "REVISION" TO PUBLIC')
    sidecar.wait_for_health("fail", "it stands at 40, and has work through 41")
    assert sidecar.metric("sender_stalled") == 1
    assert sidecar.metric("sender_waiting_seconds") >= 1
    assert sidecar.metric("sender_paused") == 0
    assert "the sender has unsent work" in sidecar.receiver("crm")["detail"]

    tl_properties.set(POSITION, "41@1700000001000")
    wait_for(lambda: sidecar.health()["status"], equals="pass")
    assert sidecar.metric("sender_stalled") == 0
    assert sidecar.gaps() == []


def test_toplogics_tables_give_its_position_and_whether_it_is_paused(tl_properties):
    assert read(tl_properties.url) == SenderProgress(1, 1, False)
    tl_properties.commit_revision(41)
    tl_properties.set(f"{POSITION}.lock", "41@1700000000000")  # Each attempt renews it.
    assert read(tl_properties.url) == SenderProgress(1, 41, False)
    tl_properties.set(POSITION, "40@1700000000000")
    tl_properties.set("com.top_logic.util.sched.Scheduler.KafkaProducerTask", "true")
    assert read(tl_properties.url) == SenderProgress(40, 41, True)


@pytest.mark.parametrize(
    ("rows", "progress"), [("5, 9", SenderProgress(4, 9)), ("1, 0", SenderProgress(-1, -1))]
)
def test_a_query_gives_the_progress_of_an_outbox(postgres, rows, progress):
    query = f"SELECT min(id) - 1, max(id) FROM generate_series({rows}) id"
    assert read(postgres.url(), query) == progress


@pytest.mark.parametrize(
    "query",
    ["SELECT 7", "SELECT 7, 8 WHERE false", "VALUES (1, 2), (3, 4)", "SELECT 'row-data', 8"],
)
def test_a_wrong_query_is_a_problem_that_quotes_no_row(postgres, query):
    problem = read(postgres.url(), query)
    assert not problem.retryable and "row-data" not in problem.message
