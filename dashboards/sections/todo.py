"""The table that says why, since when and what to do."""

from collections.abc import Mapping

from grafana_foundation_sdk.builders.common import TableSortByFieldState
from grafana_foundation_sdk.models import dashboard as model

from dashboards import links, problems, reasons
from dashboards.panels import PLAIN, Panel, ValueLabels
from dashboards.queries import Selectors
from dashboards.tables import HIDDEN, TEXT, Style, coloured, empty_table, renamed, styled

_LEVELS: ValueLabels = {
    problems.LOSS: ("Loss", "red"),
    problems.CRITICAL: ("Critical", "orange"),
    problems.WARNING: ("Warning", "yellow"),
    problems.RISK: ("Risk", "super-light-yellow"),
    problems.NONE: ("None", PLAIN),
}
_TITLES = {
    "level": "Severity",
    "where": "Where",
    "why": "Why",
    "Value": "Since",
    "command": "Run",
    "alertname": "Runbook",
    "page": "Monitor page",
}


def panel(m: Selectors, *, height: int) -> Panel:
    lowercase = {"stringField": "anchor", "outputFormat": "Lower Case"}
    table = (
        empty_table(
            "What to do",
            "Each alert that fires, and each problem that the metrics show by themselves, worst"
            " first. The commands change nothing. `?` is unknown.",
            [problems.listing(m)],
            height=height,
        )
        .with_transformation(model.DataTransformerConfig(id_val="formatString", options=lowercase))
        .with_transformation(renamed(_TITLES))
        .sort_by([TableSortByFieldState().display_name(title) for title in ("Severity", "Since")])
    )
    for_links = [label for label in problems.LABELS.split(", ") if label not in _TITLES]
    return styled(table, _styles() | {label: HIDDEN | _words() for label in for_links})


def _styles() -> dict[str, Style]:
    def linked(link: links.CellLink, width: int) -> Style:
        return TEXT | _words() | {"links": [link], "custom.width": width}

    unknown = model.DashboardSpecialValueMapOptions(
        model.SpecialValueMatch.NULL_AND_NAN, model.ValueMappingResult(text="?")
    )
    return {
        "Severity": TEXT | coloured(_LEVELS) | {"custom.width": 100},
        "Where": linked(links.stream_dashboard("job", "stream"), 180),
        "Why": TEXT | _words(reasons.WORDS) | {"custom.width": 370},
        "Since": {
            "unit": "time:MMM D, HH:mm:ss",
            "mappings": [_texts({"0": ""}), model.SpecialValueMap(options=unknown)],
            "custom.width": 135,
        },
        "Run": TEXT
        | _words()
        | {"custom.inspect": True, "custom.minWidth": 300, "custom.wrapText": True},
        "Runbook": linked(links.runbook_section("manual", "anchor"), 200),
        "Monitor page": linked(links.monitor_page("url", "stream", "receiver"), 110),
    }


def _words(texts: Mapping[str, str] = {}) -> Style:
    return {"mappings": [_texts({problems.BLANK: "", **texts})]}


def _texts(texts: Mapping[str, str]) -> model.ValueMap:
    return model.ValueMap(
        options={value: model.ValueMappingResult(text=text) for value, text in texts.items()}
    )
