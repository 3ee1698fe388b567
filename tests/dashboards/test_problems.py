"""The worst state, the count of alerts and "What to do", as promtool evaluates them."""

import json
import shlex

import pytest

from dashboards.states import RANK
from tests.support.alerting import RULES
from tests.support.grafana import PANELS, cell_link, queries, table_row
from tests.support.process import run

SIDECAR = {"job": "tlsync", "instance": "a"}
STREAM = SIDECAR | {"stream": "orders"}
CRM = STREAM | {"receiver": "crm"}
URL = "http://a:19638"


def labels(of):
    return "{" + ",".join(f"{name}={json.dumps(value)}" for name, value in of.items()) + "}"


def series(name, of, value=1, **more):
    return {"series": name + labels(of | more), "values": f"{value}x10"}


def healthy(receiver=CRM, url=URL):
    stream = {name: value for name, value in receiver.items() if name != "receiver"}
    process = {name: value for name, value in stream.items() if name != "stream"}
    return [
        series("up", process),
        series("tlsync_up", stream),
        series("tlsync_url_info", stream, url=url),
        series("tlsync_receiver_state", receiver, state="ok"),
    ]


def gap(receiver, opened_at, *, stopped=0):
    return [
        series("tlsync_gaps_open", receiver),
        series("tlsync_receiver_stopped", receiver, stopped),
        series("tlsync_gap_opened_timestamp_seconds", receiver, opened_at, cause="deleted"),
    ]


def alert(name, of, *, state="firing", since=60):
    of = of | {"alertname": name, "severity": RULES[name]["labels"]["severity"]}
    return [series("ALERTS", of, alertstate=state), series("ALERTS_FOR_STATE", of, since)]


def tile(title, value, board):
    (query,) = queries(PANELS[f"{board}: {title}"])
    return query, [] if value is None else [{"labels": "{}", "value": value}]


def rows(*expected, board="overview", stream="orders"):
    """Each row as some of its labels and `since`, in seconds, which is -1 where it is unknown."""
    (query,) = queries(PANELS[f"{board}: What to do"], stream=stream)
    names = ", ".join(expected[0].keys() - {"since"})
    samples = [
        {"labels": labels({n: row[n] for n in row if n != "since"}), "value": row["since"]}
        for row in expected
    ]
    # A sum shows a row that is there twice.
    return f"sum by ({names}) (({query}) / 1000 >= 0 or ({query}) ^ 0 * -1)", samples


@pytest.fixture
def check(tmp_path):
    def check(inputs, *expectations):
        tests = [
            {"expr": query, "eval_time": "10m", "exp_samples": samples}
            for query, samples in expectations
        ]
        case = {"interval": "1m", "input_series": inputs, "promql_expr_test": tests}
        (tmp_path / "test.json").write_text(json.dumps({"tests": [case]}))
        run("promtool", "test", "rules", tmp_path / "test.json")

    return check


@pytest.fixture(params=["overview", "stream"])
def board(request):
    return request.param


def test_only_a_healthy_stream_is_ok_and_a_pending_alert_is_no_problem(check, board):
    pending = alert("TLSyncBrakeUnready", CRM, state="pending")
    check(
        [*healthy(), series("tlsync:reporting", SIDECAR), *pending],
        tile("Worst state", RANK["ok"], board),
        tile("Alerts", 0, board),
        rows({"why": "nothing", "command": "-", "since": 0}, board=board),
    )


def test_what_is_unknown_is_not_zero(check, board):
    check(healthy(), tile("Alerts", None, board), tile("Risks", None, board))
    check([], tile("Worst state", None, board), tile("What to do", None, board))


def test_every_alert_that_fires_is_listed(check, board):
    firing = [each for name in RULES for each in alert(name, CRM)]
    listed = [{"alertname": name, "since": 60} for name in RULES]
    check(healthy() + firing, tile("Alerts", len(RULES), board), rows(*listed, board=board))


@pytest.mark.parametrize(
    ("name", "of", "state", "where"),
    [
        ("TLSyncDeadLetters", CRM, "warning", "orders / crm"),
        ("TLSyncLossRisk", STREAM | {"check": "replication"}, "risk", "orders"),
        ("TLSyncMergeLate", STREAM | {"merge": "nightly"}, "critical", "orders / nightly"),
        ("TLSyncStateNotSaved", SIDECAR, "critical", "a"),
        ("TLSyncExporterGone", {"job": "tlsync", "stream": "orders"}, "critical", "orders"),
    ],
)
def test_an_alert_is_never_ok_whatever_labels_it_has(check, board, name, of, state, where):
    check(
        healthy() + alert(name, of),
        tile("Worst state", RANK[state], board),
        rows({"where": where, "alertname": name, "since": 60}, board=board),
    )


def test_another_streams_alert_is_not_on_this_streams_dashboard(check):
    others = alert("TLSyncGap", CRM | {"stream": "stock"})
    others += alert("TLSyncStateNotSaved", SIDECAR | {"instance": "b"})
    check(healthy() + others, tile("Worst state", RANK["ok"], "stream"))


def test_risks_and_new_dead_letters_show_without_the_rules(check, board):
    risk = series("tlsync_doctor_risk", STREAM, check="replication")
    letters = series("tlsync_dead_letters_total", CRM, "0+1")
    check([*healthy(), risk], tile("Worst state", RANK["risk"], board))
    check(
        [*healthy(), risk, letters],
        tile("Worst state", RANK["warning"], board),
        rows(
            {"why": "replication", "since": -1},
            {"why": "TLSyncDeadLetters", "since": -1},
            board=board,
        ),
    )


def test_a_problem_dates_from_when_its_alert_began_to_wait(check):
    late = STREAM | {"merge": "nightly"}
    waiting = alert("TLSyncMergeLate", late, state="pending", since=77)
    check(
        [*healthy(), series("tlsync_merge_late", late), *waiting],
        rows({"command": f"tlsync job why nightly --url {URL}", "since": 77}),
    )


def test_replicas_and_a_second_sidecar_count_once_and_the_command_goes_to_the_stop(check, board):
    observer = CRM | {"instance": "b"}
    inputs = healthy(observer, "http://b") + gap(observer, 100)
    for replica in (CRM | {"replica": "1"}, CRM | {"replica": "2"}):
        inputs += healthy(replica) + gap(replica, 120, stopped=1)
    for stream, since in ((STREAM, 50), (STREAM | {"instance": "b"}, 60)):
        inputs.append(series("tlsync_doctor_risk", stream, check="rights"))
        inputs += alert(
            "TLSyncLossRisk", stream | {"check": "rights"}, state="pending", since=since
        )
        inputs += alert("TLSyncGap", stream | {"receiver": "crm"})
    risk = {"why": "rights", "command": f"tlsync doctor orders --url {URL}", "since": 50}
    loss = {"why": "deleted", "command": f"tlsync recover orders crm --url {URL}", "since": 120}
    check(inputs, tile("Alerts", 1, board), tile("Risks", 1, board), rows(risk, loss, board=board))


def test_the_runbook_for_a_sidecar_that_is_down_is_that_of_another(check):
    down = SIDECAR | {"instance": "b"}
    last_url = series("tlsync_url_info", down, stream="orders", url="http://b") | {"values": "1"}
    check(
        [*healthy(), series("up", down, 0), last_url],
        tile("Worst state", RANK["unwatched"], "overview"),
        rows({"where": "b", "url": "http://b", "manual": URL, "since": -1}),
    )


@pytest.mark.parametrize(
    ("name", "word"),
    [
        ("kb-consumer.1", "kb-consumer.1"),
        ("a b; $(c) & ü", "'a b; $(c) & ü'"),
        ("Bob's", '"Bob\'s"'),
        ("Bob's $HOME", "NAME"),
        ("--apply", "NAME"),
    ],
)
def test_a_name_stays_one_word_of_the_command(check, name, word):
    assert shlex.split(word) in ([name], ["NAME"])
    receiver = CRM | {"receiver": name}
    check(
        healthy(receiver, "http://[::1]:80") + gap(receiver, 100),
        rows({"command": f"tlsync recover orders {word} --url 'http://[::1]:80'", "since": 100}),
    )


def test_a_link_encodes_the_names_and_not_the_address():
    panel, url = PANELS["overview: What to do"], "https://ops/a%20b"
    names = {"stream": "a&b #1", "receiver": "-", "anchor": "TLSyncGap"}
    row = table_row(panel, names | {"url": url, "manual": url})
    assert cell_link(panel, row, "Monitor page") == f"{url}/?stream=a%26b%20%231&receiver="
    assert cell_link(panel, row, "Runbook") == f"{url}/docs/runbook.md#tlsyncgap"
