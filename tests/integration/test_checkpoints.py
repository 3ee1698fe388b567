"""Checkpoints in PostgreSQL."""

import pytest

from exporter.config import CheckpointConfig, SenderConfig
from exporter.formats.dialects import Dialect
from exporter.formats.toplogic import TopLogicFormat
from exporter.sources.sql import SqlCheckpoint
from tests.support.sidecar import Sidecar
from tests.support.topic import ORIGIN
from tlsync import NOTHING

PASSWORD = "p@ss/w:rd%20#1"


def read(url, query=None):
    return SqlCheckpoint(CheckpointConfig(sql=url, query=query)).read()


def test_a_checkpoint_is_the_committed_revision_and_unknown_while_its_database_is_away(
    topic, crm, watch, postgres, tl_properties, cleanup
):
    topic.send_chain([7, 8, 9])
    tl_properties.set_processed(ORIGIN, 8)
    checkpoint = {"sql": tl_properties.url_of_reader(PASSWORD), "grace": "200ms"}
    sidecar = watch(crm, checkpoint=checkpoint, env={"DB_PASSWORD": PASSWORD})
    sidecar.wait_for_metric("committed_revision", 8)
    assert sidecar.metric("committed_offset") == 0

    cleanup.callback(lambda: postgres.running or postgres.start())
    postgres.stop()
    sidecar.wait_for_health("warn", "checkpoint cannot be read")
    assert sidecar.metric("checkpoint_up") == 0
    crm.commit(3)
    sidecar.settle(seconds=0.4)
    assert sidecar.receiver("crm")["state"] == "unknown"
    assert sidecar.gaps() == []

    postgres.start()
    sidecar.wait_for_only_gap(cause="skipped", after="8", through="9", missing=["9"])
    assert sidecar.metric("checkpoint_up") == 1


def test_a_wrong_password_is_named_and_not_shown(crm, watch, tl_properties):
    checkpoint = {"sql": tl_properties.url_of_reader("the right one")}
    sidecar = watch(crm, checkpoint=checkpoint, env={"DB_PASSWORD": PASSWORD})

    sidecar.wait_for_health("warn", "password authentication failed")
    assert sidecar.receiver("crm")["state"] == "unknown"
    assert "w:rd" not in sidecar.everything_shown()
    assert "w%3Ard" not in sidecar.everything_shown()


def test_the_senders_checkpoint_decides_what_a_reset_took(start, kafka, topic, crm, tl_properties):
    topic.send_chain([7, 8])
    crm.commit(2)
    tl_properties.set("system_id", ORIGIN)
    tl_properties.set("TLSync.lastSendMessageRevision", 8)
    tl_properties.set("TLSync.lastSentRevisionAtDate", "40@1700000000000")
    stream = {
        "name": "orders",
        "topic": topic.name,
        "sender": {"sql": tl_properties.url},
        "receivers": [{"name": "crm", "group": crm.name}],
    }
    sidecar = start(Sidecar, {"kafka": kafka.client_config(), "streams": [stream]})
    sidecar.wait_for_metric("committed_revision", 8)
    sidecar.stop()

    topic.send(9, previous=8)
    tl_properties.set("TLSync.lastSendMessageRevision", 9)
    topic.recreate()
    sidecar.start()

    sidecar.wait_for_only_gap(origin=ORIGIN, cause="reset", after="8", through="9")


def test_tl_properties_gives_each_origin_and_nothing_else(tl_properties):
    assert read(tl_properties.url) == {}
    tl_properties.set_processed(-5, 7)
    tl_properties.set_processed(2**63 - 1, 2**63 - 1)
    tl_properties.set("TLSync.lastSendMessageRevision", 99)

    assert read(tl_properties.url) == {"-5": 7, str(2**63 - 1): 2**63 - 1}


def test_a_sender_names_its_origin_unless_the_configuration_does(tl_properties):
    def sent(**keys):
        return SqlCheckpoint(SenderConfig(sql=tl_properties.url, **keys)).read()

    tl_properties.set("system_id", -5)
    assert sent() == {}
    tl_properties.set("TLSync.lastSendMessageRevision", 99)
    assert sent() == {"-5": 99}
    assert sent(origin="shop") == {"shop": 99}
    tl_properties.execute("""DELETE FROM "TL_PROPERTIES" WHERE "propKey" = 'system_id' """)
    assert sent() == {"*": 99}


def test_the_printed_statement_moves_a_checkpoint_only_from_the_start_of_the_gap(tl_properties):
    def skip(after, through):
        tl_properties.execute(TopLogicFormat.skip_gap_sql(Dialect.QUOTED, "-5", after, through))
        return read(tl_properties.url)

    assert skip(NOTHING, 17) == {"-5": 17}
    assert skip(1, 30) == skip(7, 30) == {"-5": 17}
    assert skip(17, 30) == {"-5": 30}


def test_the_statements_to_resend_everything_make_a_sender_forget_how_far_it_is(tl_properties):
    position, last_message = "TLSync.lastSentRevisionAtDate", "TLSync.lastSendMessageRevision"
    for key in (position, f"{position}.lock", last_message, "system_id"):
        tl_properties.set(key, 7)

    for statement in TopLogicFormat.sender_sql(Dialect.QUOTED).resend(NOTHING):
        tl_properties.execute(statement)

    left = {key for (key,) in tl_properties.execute('SELECT "propKey" FROM "TL_PROPERTIES"')}
    assert left == {"system_id"}


@pytest.mark.parametrize(
    ("query", "revisions"),
    [
        ("SELECT 7", {"*": 7}),
        ("SELECT 7.00::numeric;", {"*": 7}),
        ("SELECT max(n) FROM generate_series(1, 0) n", {"*": -1}),
        ("VALUES ('eu', '7'), ('us', ' 9 ')", {"eu": 7, "us": 9}),
        ("SELECT 7 WHERE 'a:b' LIKE '%:b'", {"*": 7}),
    ],
)
def test_a_query_gives_one_revision_or_one_for_each_origin(postgres, query, revisions):
    assert read(postgres.url(scheme="postgres"), query) == revisions


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("VALUES (7), (8)", "must give one revision"),
        ("SELECT 'eu', 7, 8", "must give one revision"),
        ("SELECT FROM generate_series(1, 1)", "must give one revision"),
        ("SELECT 'row-data'", "not a revision"),
        ("SELECT 7.5", "not a revision"),
        ("SELECT name::int FROM (VALUES ('row-data')) AS t(name)", "InvalidTextRepresentation"),
        ("SELECT n, n FROM generate_series(1, 20000) n", "more than"),
        ("SELECT revision FROM nowhere", 'relation "nowhere" does not exist'),
    ],
)
def test_a_wrong_query_is_a_problem_that_quotes_no_row(postgres, query, cause):
    message = read(postgres.url(), query).message

    assert cause in message
    assert "row-data" not in message


def test_a_missing_right_is_not_retryable(tl_properties):
    url = tl_properties.url_of_reader("secret", may_read=False)

    problem = read(url.replace("${DB_PASSWORD}", "secret"))

    assert not problem.retryable
    assert "permission denied for table TL_PROPERTIES" in problem.message


def test_a_query_that_writes_is_rolled_back(tl_properties):
    tl_properties.set_processed(ORIGIN, 7)

    read(tl_properties.url, 'DELETE FROM "TL_PROPERTIES" RETURNING "propValue"')

    assert read(tl_properties.url) == {ORIGIN: 7}
