"""The committed dashboards, and their queries as Grafana would send them."""

import json
from pathlib import Path
from string import Template

DASHBOARDS = Path(__file__).parents[2] / "dashboards"
BOARDS = {file.stem: json.loads(file.read_text()) for file in sorted(DASHBOARDS.glob("*.json"))}
PANELS = {
    f"{name}: {panel['title']}": panel
    for name, board in BOARDS.items()
    for panel in board["panels"]
    if panel["type"] != "row"
}


def queries(panel):
    chosen = {"job": "tlsync", "instance": ".*", "stream": "orders", "receiver": ".*"}
    return [
        Template(target["expr"]).substitute(chosen, __rate_interval="5m")
        for target in panel["targets"]
    ]
