import re
import shlex
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import click
import pytest
import yaml

from alerts.files import generate
from exporter.cli import main
from exporter.features.datastreams.state import Halt
from exporter.features.doctor.checks import CHECKS
from exporter.model.gaps import Cause
from exporter.status.views import State
from tests.support.alerting import ALERTS, RECORDING_RULES, RULE_FILES, RULES
from tests.support.manual import code_blocks
from tests.support.process import run
from tests.support.promql import LABELS, labels_of, selectors, unknown_names
from tlsync import Reason

TEST_FILES = sorted(ALERTS.glob("tests/*.yml"))
DOCS = Path(__file__).parents[2] / "docs"
NOT_OF_A_STREAM = {
    "TLSyncDiscoveryFailing",
    "TLSyncExporterDown",
    "TLSyncExporterGone",
    "TLSyncNoExporter",
    "TLSyncNoLeader",
    "TLSyncNoStandby",
    "TLSyncReloadFailed",
    "TLSyncStateNotSaved",
    "TLSyncStopUnmatched",
}

each_rule = pytest.mark.parametrize("rule", RULES.values(), ids=RULES)


def cases(files):
    return [case for file in files for case in yaml.safe_load(file.read_text())["tests"]]


def fired(name):
    """The labels and annotations that the promtool tests hold Prometheus to, for this alert."""
    alerts = [
        (alert["exp_labels"], alert["exp_annotations"])
        for check in ALERT_CHECKS
        if check["alertname"] == name
        for alert in check["exp_alerts"]
    ]
    assert alerts, f"{name} needs a test in which it fires"
    return alerts


def parse(line):
    """The parameters that the real command gets from this line, once a shell has split it."""
    words = run("sh", "-c", f"printf '%s\\n' {line}").splitlines()
    assert words == shlex.split(line)
    assert words.pop(0) == "tlsync"
    command = main
    while isinstance(command, click.Group):
        command = command.get_command(click.Context(command), words.pop(0))
    return command.make_context("tlsync", words).params


ALERT_CHECKS = [check for case in cases(TEST_FILES) for check in case.get("alert_rule_test", [])]


def test_the_rule_files_are_current():
    assert {file: file.read_text() for file in RULE_FILES} == generate(), "Run `make generate`."


@pytest.mark.parametrize("file", TEST_FILES, ids=lambda file: file.stem)
def test_promtool_tests_pass(file):
    assert "SUCCESS" in run("promtool", "test", "rules", file)


def test_the_prometheus_example_loads_every_rule_file():
    output = run("promtool", "check", "config", "--lint-fatal", ALERTS / "prometheus.yml")
    assert f"{len(RULE_FILES)} rule files found" in output


def test_each_file_is_one_group_and_no_name_is_used_twice():
    groups = [yaml.safe_load(file.read_text())["groups"] for file in RULE_FILES]
    assert len({group["name"] for (group,) in groups}) == len(RULE_FILES)
    assert sum(len(group["rules"]) for (group,) in groups) == len(RULES | RECORDING_RULES)


@pytest.mark.parametrize("name", RULES)
def test_an_alert_fires_with_a_command_and_links_for_its_own_receiver(name):
    for labels, notes in fired(name):
        names = {key: labels[key] for key in ("stream", "receiver") if key in labels}
        given = parse(notes["command"])
        if "merge" in labels:
            assert labels["merge"] in given.values()
        else:
            assert {key: given[key] for key in ("stream", "receiver") if given.get(key)} == names

        page, _, query = notes["monitor_url"].partition("?")
        assert (page, dict(parse_qsl(query))) == (f"{given['url']}/", names)
        assert urlsplit(page).scheme in {"http", "https"}
        assert notes["runbook_url"] == f"{given['url']}/docs/runbook.md#{name.lower()}"
        assert notes["description"].endswith(f"{notes['monitor_url']}\nRun:\n{notes['command']}")


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("TLSyncGap", set(Cause)),
        ("TLSyncSocketHalted", set(Halt)),
        ("TLSyncUnreadableRecords", set(Reason)),
        ("TLSyncLossRisk", {check.__name__ for check in CHECKS}),
    ],
)
def test_a_description_explains_each_value_of_its_cause(name, values):
    text = RULES[name]["annotations"]["description"]
    assert set(re.findall(r'if eq \S+ "(\w+)"', text)) == values


def test_the_quiet_tests_feed_every_metric_that_a_rule_reads():
    quiet = cases(ALERTS.glob("tests/quiet*.yml"))
    fed = {name for c in quiet for s in c["input_series"] for name, _ in selectors(s["series"])}
    rules = (RULES | RECORDING_RULES).values()
    read = {name for rule in rules for name, _ in selectors(rule["expr"])}
    assert read - {"ALERTS", *RECORDING_RULES} <= fed


def test_the_tests_feed_only_series_that_the_sidecar_exports():
    for case in cases(TEST_FILES):
        for series in case["input_series"]:
            ((name, labels),) = selectors(series["series"])
            # `cluster` stands for the user's own labels.
            assert labels - {"cluster"} | {"replica"} == LABELS[name], series


def test_the_runbook_has_a_section_for_each_rule_and_no_other():
    headings = re.findall(r"^#+ (TLSync\w+)$", (DOCS / "runbook.md").read_text(), re.MULTILINE)
    assert sorted(headings) == sorted(RULES)


def test_the_commands_of_the_runbook_parse():
    blocks = "".join(code_blocks("runbook.md", "sh"))
    lines = re.findall(r"(?m)^ *(tlsync .*?)(?: +#.*)?$", blocks)
    assert lines
    for line in lines:
        assert parse(line)["stream"] == "orders"


def test_the_manual_lists_each_rule_with_its_severity_and_wait():
    row = r"^\| \[(TLSync\w+)\]\S+ \| (\w+) \| (\w+) \|"
    listed = re.findall(row, (DOCS / "alerts.md").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(
        (name, rule["labels"]["severity"], rule.get("for", "0s")) for name, rule in RULES.items()
    )


def test_only_a_gap_stops_a_receiver():
    assert [name for name, rule in RULES.items() if "action" in rule["labels"]] == ["TLSyncGap"]


@each_rule
def test_a_rule_has_the_common_form(rule):
    assert re.fullmatch(r"TLSync([A-Z][a-z]+)+", rule["alert"])
    assert rule["labels"]["severity"] in {"critical", "warning"}
    assert "{{" not in str(rule["labels"]) + rule["annotations"]["summary"]
    assert rule["annotations"]["runbook"] == f"docs/runbook.md#{rule['alert'].lower()}"


@pytest.mark.parametrize("name", sorted(RULES.keys() - NOT_OF_A_STREAM))
def test_an_alert_about_a_stream_drops_the_replica_and_outlasts_a_failover(name):
    rule = RULES[name]
    first, *_, bridge, last = rule["expr"].splitlines()
    assert first == f"max without (replica, alertname, alertstate, {', '.join(rule['labels'])}) ("
    assert bridge.strip() == (
        f'or ALERTS{{alertname="{name}"}}'
        " and on (job, instance, stream) (tlsync:recent_up unless tlsync_up)"
    )
    assert last == ")"


@each_rule
def test_a_rule_names_only_what_the_sidecar_exports(rule):
    expression, text = rule["expr"], rule["annotations"]["description"]
    assert not unknown_names(expression)
    assert set(re.findall(r"[\w:]*tlsync_[\w:]+", text)) <= set(LABELS)
    assert set(re.findall(r"\$labels\.(\w+)", text)) <= labels_of(expression)
    for states in re.findall(r'state=~?"([^"]*)"', expression):
        assert set(states.split("|")) <= set(State) - {State.WAITING}


@pytest.mark.parametrize(
    ("expression", "unknown"),
    [
        ("rate(tlsync_gap_total[5m]) > 0", {"tlsync_gap_total"}),
        ('tlsync_up{receiver="crm"}', {"receiver"}),
        ("max by (stream, topic) (tlsync_up offset 5m)", {"topic"}),
        ("tlsync_up and node_load1", {"node_load1"}),
    ],
)
def test_a_name_that_is_not_exported_is_found(expression, unknown):
    assert unknown_names(expression) == unknown
