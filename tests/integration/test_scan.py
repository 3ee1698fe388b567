import json
import os
import subprocess
from threading import Event

import pytest
import yaml

from exporter.cli_support.options import StreamFlags
from exporter.core.log import chain
from exporter.features.changes.feature import ChangeStatistics
from exporter.scan.reading import ScanError, read_topics
from exporter.scan.result import summarize
from tests.support.ports import free_port
from tests.support.sidecar import TLSYNC
from tests.support.topic import Topic


@pytest.fixture
def run(tmp_path):
    temporary = tmp_path / "temporary"
    temporary.mkdir()

    def run(*flags, **env):
        env = os.environ | {"TMPDIR": str(temporary)} | env
        command = [TLSYNC, "scan", *flags]
        done = subprocess.run(
            command, capture_output=True, text=True, timeout=120, cwd=temporary, env=env
        )
        assert not list(temporary.iterdir())
        return done

    return run


@pytest.fixture
def scan(run, kafka):
    def scan(topic, *flags, **env):
        bootstrap = kafka.client_config()["bootstrap.servers"]
        return run("--bootstrap", bootstrap, "--topic", topic.name, *flags, **env)

    return scan


def report_of(done):
    (report,) = json.loads(done.stdout)["streams"]
    return report


def named(gaps):
    return [(gap["cause"], gap["origin"], gap["after"], gap["through"]) for gap in gaps]


def test_it_finds_old_breaks_and_what_each_group_would_miss(topic, scan):
    topic.send(7, previous=-1)
    topic.send_chain(range(12, 3_000), previous=9)  # Further back than a sidecar looks.
    topic.send(2_999, previous=2_998)
    topic.send_chain([1, 2], origin="6")
    topic.send(2, previous=1, origin="6", commit_time_ms=4_000_000_000_000)
    topic.send(40, previous=None, origin="8")
    last = topic.send_bytes(b"TL-Sync;3.0.0;")
    behind, ahead, absent = (topic.group(name) for name in ("behind", "ahead", "absent"))
    behind.commit(1)
    ahead.commit(last + 1)

    done = scan(topic, "--json", *(f"--group={g.name}" for g in (behind, ahead, absent)))

    report, gaps = report_of(done), [("missing", "-5", "7", "9"), ("conflict", "6", "1", "2")]
    assert (done.returncode, done.stderr, report["outcome"]) == (1, "", "broken")
    assert named(report["gaps"]) == gaps
    counts = [report[key] for key in ("changesets", "linked", "legacy", "duplicates", "conflicts")]
    assert counts == [2_994, 2_993, 1, 1, 1]
    assert report["unreadable"] == {"unknown_version": 1}
    assert [named(group["gaps"]) for group in report["groups"][:2]] == [gaps, []]
    assert report["groups"][2]["doubts"]
    assert (behind.committed(), absent.committed()) == (1, None)


def test_a_trimmed_topic_is_whole_but_not_for_a_group_left_behind(topic, crm, scan):
    topic.send_chain([7, 8, 9, 12])
    crm.commit(1)
    topic.delete_records(before=3)

    whole = scan(topic, FORCE_COLOR="1", TERM="xterm")
    assert whole.returncode == 0
    assert "holds origin -5 only after 9" in whole.stdout
    assert "100%" in whole.stderr

    broken = scan(topic, "--group", crm.name)
    assert broken.returncode == 1
    assert f"GAP for {crm.name}: Gap (deleted)" in broken.stdout
    assert "GAP in the topic" not in broken.stdout


def test_a_scattered_chain_has_only_its_real_gap(kafka, new_topic, scan):
    topic = new_topic(kafka, partitions=3)
    for partition in range(3):
        own = [revision for revision in range(partition, 900, 3) if revision != 500]
        values = [topic.changeset(revision, previous=revision - 1) for revision in own]
        topic.send_bytes(*values, partition=partition)
    done = scan(topic)
    assert done.returncode == 1
    assert done.stdout.count("GAP") == 1
    assert "(missing): revisions after 499 through 500 of origin -5" in done.stdout


def test_a_gap_behind_more_repeats_than_the_ledger_holds_is_not_called_whole(
    kafka, topic, monkeypatch
):
    monkeypatch.setattr(chain, "MAX_RUNS", 10)
    links = [(1, -1)]
    for revision in range(4, 60, 2):
        links += 2 * [(revision, revision - 1), (revision + 1, revision)]
    topic.send_bytes(*(topic.changeset(revision, previous=before) for revision, before in links))
    bootstrap = kafka.client_config()["bootstrap.servers"]
    config = StreamFlags(None, bootstrap, topic.name, (), None).load()

    (scanned,) = read_topics(config, lambda *_: None, Event())

    report = summarize(scanned, groups_are_named=False)
    assert report.outcome != "whole"
    assert "Origin -5 could not be judged up to revision" in report.doubts[0]


def test_a_feature_that_fails_ends_the_scan_rather_than_leaving_counts_too_low(
    kafka, topic, monkeypatch
):
    monkeypatch.setattr(ChangeStatistics, "on_records", lambda *_: 1 / 0)
    topic.send_bytes(b'{"op": "c", "after": {"id": 1}, "source": {"table": "orders"}}')
    bootstrap = kafka.client_config()["bootstrap.servers"]
    config = StreamFlags(None, bootstrap, topic.name, (), "debezium").load()

    with pytest.raises(ScanError, match=r"The feature changes failed \(ZeroDivisionError\)"):
        read_topics(config, lambda *_: None, Event())


def test_legacy_messages_cannot_be_called_whole(topic, scan):
    topic.send(7, previous=None)
    done = scan(topic)
    assert done.returncode == 2
    assert "0 version 2, 1 legacy" in done.stdout


def test_a_configuration_lends_its_checkpoint_but_not_its_brakes(
    kafka, topic, crm, tl_properties, run, tmp_path
):
    topic.send_chain([7, 8, 9])
    crm.commit(3)
    tl_properties.set_processed("-5", 7)
    braked = tmp_path / "braked"
    receiver = {
        "name": "crm",
        "group": crm.name,
        "checkpoint": {"sql": tl_properties.url, "grace": "500ms"},
        "stop_on_gap": True,
        "brakes": [{"command": {"stop": ["touch", str(braked)], "resume": ["true"]}}],
    }
    stream = {"name": "orders", "topic": topic.name, "receivers": [receiver]}
    file = tmp_path / "tlsync.yml"
    file.write_text(yaml.safe_dump({"kafka": kafka.client_config(), "streams": [stream]}))

    done = run("--config", file, "--json")

    assert done.returncode == 1
    assert named(report_of(done)["groups"][0]["gaps"]) == [("skipped", "-5", "7", "9")]
    assert not braked.exists()


def test_a_topic_that_is_not_there_is_named_and_not_made(kafka, scan):
    topic = Topic(kafka)
    done = scan(topic)
    assert (done.returncode, done.stdout) == (2, "")
    assert f"The topic {topic.name} does not exist" in done.stderr
    assert topic.name not in kafka.topics()


def test_it_ends_where_kafka_is_not_there(run):
    address = f"127.0.0.1:{free_port()}"
    done = run("--bootstrap", address)
    assert (done.returncode, done.stdout) == (2, "")
    assert f"Kafka at {address} cannot be read" in done.stderr
