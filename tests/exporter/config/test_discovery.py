"""Rules of discovery and labels, from a file or from flags."""

import pytest
from click.testing import CliRunner
from pydantic import ValidationError

from exporter.cli import main
from exporter.cli_support.options import StreamFlags
from exporter.config import Config, DiscoveryRule, load
from exporter.features.registry import CATALOGUE
from exporter.metrics.kafka_exporter import FAMILIES
from exporter.runtime.discovery import with_discovered
from exporter.sources.topics import stream_topics


@pytest.mark.parametrize(
    ("patterns", "wanted"),
    [
        (".*", ["orders", "db__table"]),
        (".*__.*", ["db__table"]),
        ("^__consumer_offsets$", ["__consumer_offsets"]),
        (["orders", "__.*"], ["orders", "__consumer_offsets"]),
    ],
)
def test_an_internal_topic_must_be_asked_for(patterns, wanted):
    rule = DiscoveryRule.model_validate({"topics": patterns})
    assert list(filter(rule.wants_topic, ["orders", "db__table", "__consumer_offsets"])) == wanted


def test_a_rule_gives_its_labels_as_text_and_its_receivers_settings(tmp_path):
    file = tmp_path / "tlsync.yml"
    of_receivers = "max_depth: 5, auto_offset_reset: Earliest"
    file.write_text(f"discover: [{{topics: .*, labels: {{rack: 007, live: no}}, {of_receivers}}}]")
    config = load(file)
    config = with_discovered(config, [(config.discover[0], {"orders": ["crm"]})], [], [])
    (topic,) = stream_topics(config)

    assert topic.settings.labels == {"rack": "007", "live": "no"}
    (receiver,) = topic.settings.receivers
    assert (receiver.max_depth, receiver.resets_to_latest) == (5, False)


def test_every_label_of_our_own_is_reserved():
    own = [metric.labels for metric in CATALOGUE] + [labels for labels, _ in FAMILIES.values()]
    for name in set().union(*own):
        with pytest.raises(ValidationError, match=f"'{name}' is reserved"):
            Config.model_validate({"labels": {name: "a"}, "streams": [{"name": "orders"}]})


def test_with_discover_a_group_is_still_a_name_and_no_pattern():
    (rule,) = StreamFlags(None, None, None, ("a.b",), None).discover((".*",)).discover
    assert list(filter(rule.wants_group, ["a.b", "a-b"])) == ["a.b"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["*"], "is not a regular expression"),
        ([".*", "--topic", "orders"], "--discover takes only --bootstrap, --kafka-config"),
        ([".*", "--config", "tlsync.yml"], "in a file and give --config"),
    ],
)
def test_wrong_use_of_discover_is_named(monkeypatch, flags, message):
    monkeypatch.setattr("exporter.logs.configure", lambda *_: None)
    monkeypatch.setattr("exporter.cli.commands.run.received_signals", lambda *_: None)
    result = CliRunner().invoke(main, ["run", "--discover", *flags])
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr
