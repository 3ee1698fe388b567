import re

import pytest
import yaml

from dashboards import reasons, states
from dashboards.boards import generate
from exporter.features.doctor.checks import CHECKS
from exporter.model.gaps import Cause
from exporter.status.views import State
from tests.support.grafana import (
    BOARDS,
    DASHBOARDS,
    FIELD,
    PANELS,
    first_screen,
    panels_of,
    queries,
)
from tests.support.promql import labels_of, unknown_names

each_board = pytest.mark.parametrize("board", BOARDS.values(), ids=BOARDS)
each_panel = pytest.mark.parametrize("panel", PANELS.values(), ids=PANELS)


def test_the_json_is_what_the_generator_writes():
    committed = {file: file.read_text() for file in DASHBOARDS.glob("*.json")}
    is_current = committed == generate()
    assert is_current, "Run `python -m dashboards`."


def test_every_state_has_words():
    assert set(State) <= set(states.RANK)


def test_every_cause_and_check_has_words_and_none_is_a_template():
    assert {*Cause, *(check.__name__ for check in CHECKS)} <= set(reasons.WORDS)
    assert not [words for words in reasons.WORDS.values() if "{{" in words]


def test_the_stream_opens_with_one_screen():
    # A line of the grid is 38 px, and Grafana's own bars take some 130 of 900.
    panels = first_screen(BOARDS["stream"])
    assert max(panel["gridPos"]["y"] + panel["gridPos"]["h"] for panel in panels) <= 20
    assert all(row["collapsed"] for row in BOARDS["stream"]["panels"][len(panels) :])


@each_board
def test_links_lead_to_dashboards_that_exist(board):
    uids = {each["uid"] for each in BOARDS.values()}
    assert {"tlsync-overview", "tlsync-stream"} <= uids
    assert set(re.findall(r"/d/([\w-]+)", str(board))) <= uids


def test_the_dashboards_of_one_stream_lead_to_each_other_with_their_variables():
    own = [board for name, board in BOARDS.items() if name != "overview"]
    for board in own:
        (link,) = [link for link in board["links"] if link["type"] == "dashboards"]
        assert link["includeVars"] and link["keepTime"]
        assert [each for each in BOARDS.values() if set(link["tags"]) <= set(each["tags"])] == own
        assert board["templating"] == BOARDS["stream"]["templating"]


@each_panel
def test_a_link_names_fields_that_its_table_has_and_encodes_all_but_the_address(panel):
    styled = {each["matcher"]["options"] for each in panel["fieldConfig"].get("overrides", [])}
    fields = re.findall(FIELD, str(panel))
    assert len(fields) == str(panel).count("__data")
    for field, encoding in fields:
        assert field in styled
        assert encoding == ("raw" if field in {"url", "manual"} else "percentencode")


def test_the_provisioning_files_name_a_folder_and_a_prometheus():
    def read(name):
        return yaml.safe_load((DASHBOARDS / "provisioning" / name).read_text())

    (provider,) = read("dashboards/tlsync.yml")["providers"]
    (source,) = read("datasources/prometheus.yml")["datasources"]
    assert provider["type"] == "file" and provider["options"]["path"]
    assert {board["templating"]["list"][0]["query"] for board in BOARDS.values()} == {
        source["type"]
    }


@each_board
def test_the_variables_name_only_what_the_sidecar_exports(board):
    source, *variables = board["templating"]["list"]
    assert source["name"] == "datasource"
    assert [each["name"] for each in variables] == ["job", "instance", "stream", "receiver", "url"]
    for variable in variables:
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        assert not unknown_names(series)
        assert label in labels_of(series)


@each_board
def test_a_variable_is_a_pattern_only_where_grafana_escapes_it(board):
    several = {each["name"]: each.get("multi") for each in board["templating"]["list"]}
    used = re.findall(r'(=~?)"\$(\w+)"', str(board))
    assert {name: operator == "=~" for operator, name in used}.items() <= several.items()
    assert len(set(used)) == 4


@each_board
def test_panels_have_their_own_title_and_place(board):
    titles = [panel["title"] for panel in panels_of(board)]
    assert len(set(titles)) == len(titles)
    rows = [each for each in board["panels"] if each["type"] == "row"]
    cells = [
        (x, y)
        for place in (panel["gridPos"] for panel in panels_of(board) + rows)
        for x in range(place["x"], place["x"] + place["w"])
        for y in range(place["y"], place["y"] + place["h"])
    ]
    assert sorted(cells) == [(x, y) for x in range(24) for y in range(len(cells) // 24)]


@each_panel
def test_a_panel_explains_itself(panel):
    assert panel["title"] and panel["description"] and panel["fieldConfig"]["defaults"]["unit"]
    assert panel["datasource"]["uid"] == "${datasource}"


@each_panel
def test_a_panel_asks_soundly_for_what_the_sidecar_exports(panel):
    assert panel["targets"]
    for target, query in zip(panel["targets"], queries(panel), strict=True):
        assert not unknown_names(query)
        assert set(re.findall(r"{{(\w+)}}", target.get("legendFormat", ""))) <= labels_of(query)
        assert target["expr"].count("rate(") == target["expr"].count("[$__rate_interval]")
        # A sum either stays within one sidecar, or comes after the `max` over them.
        assert not re.search(r"\bsum\b(?! without \((?![^)]*instance)|\((1 - )?max by)", query)


@each_panel
def test_no_data_is_never_green(panel):
    defaults = panel["fieldConfig"]["defaults"]
    assert defaults["noValue"] == "No data"
    if panel["type"] in {"stat", "table"}:
        # Grafana gives a missing value the lowest threshold's colour, which by default is green.
        assert "green" not in defaults["thresholds"]["steps"][0]["color"]
        assert all(target["instant"] and not target["range"] for target in panel["targets"])
