"""Tables: one with a query for each column, and the styles that all columns share."""

from collections.abc import Mapping
from typing import NamedTuple

from grafana_foundation_sdk.builders import table
from grafana_foundation_sdk.builders.common import TableSortByFieldState
from grafana_foundation_sdk.models import common
from grafana_foundation_sdk.models.dashboard import DataTransformerConfig, DynamicConfigValue
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

from dashboards import links
from dashboards.panels import ValueLabels, query, ref_id, thresholds, value_mappings, with_basics

Style = dict[str, object]

TEXT: Style = {"unit": "string"}  # Or a name such as 007 would be shown, and linked, as 7.
# A hidden field can still be named in a link. Grafana has renamed the option.
HIDDEN: Style = TEXT | {"custom.hidden": True, "custom.hideFrom.viz": True}


class Column(NamedTuple):
    title: str
    expr: str
    unit: str = "none"
    labels: ValueLabels | None = None
    missing: str = "?"


def table_panel(
    title: str, description: str, keys: str, columns: list[Column], *, height: int
) -> table.Panel:
    """Each query is grouped by `keys`. The highest values of the first column come first."""
    names = {key: key.capitalize() for key in keys.split(", ")}
    styles = dict.fromkeys(names.values(), TEXT)
    styles["Stream"] = TEXT | {"links": [links.stream_dashboard("Job", "Stream")]}
    names |= {f"Value #{ref_id(n)}": column.title for n, column in enumerate(columns)}
    styles |= {column.title: _column_style(column) for column in columns}
    panel = (
        empty_table(title, description, [column.expr for column in columns], height=height)
        .with_transformation(DataTransformerConfig(id_val="merge", options={}))
        .with_transformation(renamed(names))
        .sort_by([TableSortByFieldState().display_name(columns[0].title).desc(True)])
    )
    return styled(panel, styles)


def empty_table(title: str, description: str, exprs: list[str], *, height: int) -> table.Panel:
    targets = [
        query(expr, n).instant().format(PromQueryFormat.TABLE) for n, expr in enumerate(exprs)
    ]
    return (
        with_basics(table.Panel(), title, description, "none", 24, height)
        .targets([*targets])
        .thresholds(thresholds(None))
        .align(common.FieldTextAlignment.LEFT)
        .min_width(90)
    )


def renamed(names: Mapping[str, str]) -> DataTransformerConfig:
    """Give the fields these titles, in this order."""
    layout = {
        "excludeByName": {"Time": True},
        "indexByName": {name: index for index, name in enumerate(names)},
        "renameByName": names,
    }
    return DataTransformerConfig(id_val="organize", options=layout)


def styled(panel: table.Panel, styles: Mapping[str, Style]) -> table.Panel:
    for title, style in styles.items():
        panel.override_by_name(title, [DynamicConfigValue(*each) for each in style.items()])
    return panel


def coloured(labels: ValueLabels) -> Style:
    return {
        "mappings": value_mappings(labels),
        "custom.cellOptions": {"type": "color-background", "mode": "basic"},
    }


def _column_style(column: Column) -> Style:
    style: Style = {"unit": column.unit, "noValue": column.missing}
    return style | coloured(column.labels) if column.labels else style
