"""A table with a line for each stream or receiver, and a query for each column."""

from typing import NamedTuple

from grafana_foundation_sdk.builders import table
from grafana_foundation_sdk.builders.common import TableSortByFieldState
from grafana_foundation_sdk.models import common
from grafana_foundation_sdk.models.dashboard import DataTransformerConfig, DynamicConfigValue
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

from dashboards.panels import Words, alarm, described, in_words, query, ref_id

_TO_THE_STREAM = {
    "title": "Open this stream",
    "url": "/d/tlsync-stream?${datasource:queryparam}&${__url_time_range}"
    "&var-job=${__data.fields.Job:percentencode}"
    "&var-stream=${__data.fields.Stream:percentencode}",
}


class Column(NamedTuple):
    title: str
    expr: str
    unit: str = "none"
    words: Words | None = None
    missing: str = "?"


def listing(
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
        described(table.Panel(), title, description, "none", 24, height)
        .with_transformation(DataTransformerConfig(id_val="merge", options={}))
        .with_transformation(DataTransformerConfig(id_val="organize", options=layout))
        .sort_by([TableSortByFieldState().display_name(columns[0].title).desc(True)])
        .thresholds(alarm(None))
        .align(common.FieldTextAlignment.LEFT)
        .min_width(90)
        .override_by_name("Stream", [DynamicConfigValue("links", [_TO_THE_STREAM])])
    )
    for number, column in enumerate(columns):
        panel.with_target(query(column.expr, number).instant().format(PromQueryFormat.TABLE))
        panel.override_by_name(column.title, _look(column))
    return panel


def _look(column: Column) -> list[DynamicConfigValue]:
    look: dict[str, object] = {"unit": column.unit, "noValue": column.missing}
    if column.words:
        look["mappings"] = in_words(column.words)
        look["custom.cellOptions"] = {"type": "color-background", "mode": "basic"}
    return [DynamicConfigValue(key, value) for key, value in look.items()]
