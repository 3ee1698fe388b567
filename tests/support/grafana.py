"""The committed dashboards, and their queries as Grafana would send them."""

import json
import re
from string import Template
from urllib.parse import quote

from tests.support import ROOT

FIELD = r"\${__data\.fields\.(\w+):(\w+)}"
DASHBOARDS = ROOT / "dashboards"
BOARDS = {file.stem: json.loads(file.read_text()) for file in sorted(DASHBOARDS.glob("*.json"))}


def panels_of(board):
    """Those in its folded rows too."""
    return [panel for each in board["panels"] for panel in each.get("panels", [each])]


def first_screen(board):
    return [panel for panel in board["panels"] if panel["type"] != "row"]


PANELS = {
    f"{name}: {panel['title']}": panel
    for name, board in BOARDS.items()
    for panel in panels_of(board)
}


def queries(panel, **chosen):
    chosen = {"job": "tlsync", "instance": ".*", "stream": "orders", "receiver": ".*"} | chosen
    return [
        Template(target["expr"]).safe_substitute(chosen, __rate_interval="5m")
        for target in panel["targets"]
    ]


def table_row(panel, labels):
    """The text of each field that has a label's value, by its title."""
    row = dict(labels)
    for step in panel["transformations"]:
        options = step["options"]
        if step["id"] == "formatString":
            assert options["outputFormat"] == "Lower Case"
            row[options["stringField"]] = row[options["stringField"]].lower()
        if step["id"] == "organize":
            row = {options["renameByName"].get(name, name): text for name, text in row.items()}
    for title in row:
        for mapping in style_of(panel, title).get("mappings", []):
            row[title] = mapping["options"].get(row[title], {"text": row[title]})["text"]
    return row


def cell_link(panel, row, title):
    """Where a click on that cell of a `table_row` leads."""
    encodings = {"raw": str, "percentencode": lambda text: quote(text, safe="")}
    (link,) = style_of(panel, title)["links"]
    return re.sub(FIELD, lambda found: encodings[found[2]](row[found[1]]), link["url"])


def style_of(panel, title):
    return {
        each["id"]: each["value"]
        for override in panel["fieldConfig"]["overrides"]
        if override["matcher"]["options"] == title
        for each in override["properties"]
    }
