"""A table with a line for each stream or receiver, and a query for each column."""

from typing import NamedTuple

from grafana_foundation_sdk.builders import table
from grafana_foundation_sdk.builders.common import TableSortByFieldState
from grafana_foundation_sdk.models import common
from grafana_foundation_sdk.models.dashboard import DataTransformerConfig, DynamicConfigValue
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

from dashboards.panels import ValueLabels, query, ref_id, thresholds, value_mappings, with_basics

_STREAM_LINK = {
    "title": "Open this stream",
    "url": "/d/tlsync-stream?${datasource:queryparam}&${__url_time_range}"
    "&var-job=${__data.fields.Job:percentencode}"
    "&var-stream=${__data.fields.Stream:percentencode}",
}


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
    names |= {f"Value #{ref_id(n)}": column.title for n, column in enumerate(columns)}
    layout = {
        "excludeByName": {"Time": True},
        "indexByName": {name: index for index, name in enumerate(names)},
        "renameByName": names,
    }
    panel = (
        with_basics(table.Panel(), title, description, "none", 24, height)
        .with_transformation(DataTransformerConfig(id_val="merge", options={}))
        .with_transformation(DataTransformerConfig(id_val="organize", options=layout))
        .sort_by([TableSortByFieldState().display_name(columns[0].title).desc(True)])
        .thresholds(thresholds(None))
        .align(common.FieldTextAlignment.LEFT)
        .min_width(90)
        .override_by_name("Stream", [DynamicConfigValue("links", [_STREAM_LINK])])
    )
    for number, column in enumerate(columns):
        panel.with_target(query(column.expr, number).instant().format(PromQueryFormat.TABLE))
        panel.override_by_name(column.title, _column_style(column))
    return panel


def _column_style(column: Column) -> list[DynamicConfigValue]:
    style: dict[str, object] = {"unit": column.unit, "noValue": column.missing}
    if column.labels:
        style["mappings"] = value_mappings(column.labels)
        style["custom.cellOptions"] = {"type": "color-background", "mode": "basic"}
    return [DynamicConfigValue(key, value) for key, value in style.items()]
