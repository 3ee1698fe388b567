"""Builders for each kind of panel, so that all of one kind look alike."""

from collections.abc import Mapping
from typing import TypeVar

from grafana_foundation_sdk.builders import common as options
from grafana_foundation_sdk.builders import prometheus, stat, statetimeline, table, timeseries
from grafana_foundation_sdk.builders.dashboard import FieldColor, ThresholdsConfig
from grafana_foundation_sdk.models import common
from grafana_foundation_sdk.models import dashboard as model

DATASOURCE = common.DataSourceRef(type_val="prometheus", uid="${datasource}")
PLAIN = "transparent"

Panel = stat.Panel | statetimeline.Panel | table.Panel | timeseries.Panel
ValueLabels = Mapping[int, tuple[str, str]]  # The text and the colour of each value.
_Panel = TypeVar("_Panel", stat.Panel, statetimeline.Panel, table.Panel, timeseries.Panel)


def graph(
    title: str,
    description: str,
    unit: str,
    lines: Mapping[str, str],
    *,
    width: int = 8,
    height: int = 7,
    integers: bool = False,
    from_zero: bool = True,
) -> timeseries.Panel:
    """`lines` has a query for each legend. `integers` is for counts, which move in steps."""
    panel = (
        with_basics(timeseries.Panel(), title, description, unit, width, height)
        .targets([query(expr, n).legend_format(key) for n, (key, expr) in enumerate(lines.items())])
        .color_scheme(FieldColor().mode(model.FieldColorModeId.PALETTE_CLASSIC))
        .line_width(2)
        .show_points(common.VisibilityMode.NEVER)
        .legend(_legend().show_legend(True))
        .tooltip(
            options.VizTooltipOptions()
            .mode(common.TooltipDisplayMode.MULTI)
            .sort(common.SortOrder.DESCENDING)
        )
    )
    if integers:
        panel.decimals(0).line_interpolation(common.LineInterpolation.STEP_AFTER)
    if from_zero:
        panel.min(0).axis_soft_max(2 if integers else 1)
    return panel


def tile(title: str, description: str, expr: str, *, width: int) -> stat.Panel:
    """Show the current value. The query is instant, as a range query would show a stale one."""
    return (
        with_basics(stat.Panel(), title, description, "none", width, 3)
        .with_target(query(expr).instant())
        .reduce_options(options.ReduceDataOptions().calcs(["last"]))
        .color_mode(common.BigValueColorMode.BACKGROUND_SOLID)
        .graph_mode(common.BigValueGraphMode.NONE)
        .justify_mode(common.BigValueJustifyMode.CENTER)
        .thresholds(thresholds(None))
    )


def timeline(
    title: str,
    description: str,
    lines: Mapping[str, str],
    labels: ValueLabels,
    *,
    width: int = 24,
    height: int,
) -> statetimeline.Panel:
    return (
        with_basics(statetimeline.Panel(), title, description, "none", width, height)
        .targets([query(expr, n).legend_format(key) for n, (key, expr) in enumerate(lines.items())])
        .mappings(value_mappings(labels))
        # With colours by threshold, Grafana would merge the states into the thresholds' ranges.
        .color_scheme(FieldColor().mode(model.FieldColorModeId.FIXED).fixed_color("gray"))
        .merge_values(True)
        .show_value(common.VisibilityMode.AUTO)
        .fill_opacity(80)
        .legend(_legend().show_legend(False))
    )


def thresholds(colour: str | None) -> ThresholdsConfig:
    """Transparent for 0 and for no data, and `colour` from 1 up."""
    steps = [model.Threshold(color=PLAIN)]
    if colour:
        steps.append(model.Threshold(value=1, color=colour))
    return ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(steps)


def value_mappings(labels: ValueLabels) -> list[model.ValueMapping]:
    results = {
        str(value): model.ValueMappingResult(text=text, color=colour, index=index)
        for index, (value, (text, colour)) in enumerate(labels.items())
    }
    return [model.ValueMap(options=results)]


def with_basics(
    panel: _Panel, title: str, description: str, unit: str, width: int, height: int
) -> _Panel:
    panel.title(title).description(description).unit(unit).no_value("No data")
    return panel.datasource(DATASOURCE).span(width).height(height)


def query(expr: str, number: int = 0) -> prometheus.Dataquery:
    return prometheus.Dataquery().datasource(DATASOURCE).ref_id(ref_id(number)).expr(expr).range()


def ref_id(number: int) -> str:
    return chr(ord("A") + number)


def _legend() -> options.VizLegendOptions:
    legend = options.VizLegendOptions().display_mode(common.LegendDisplayMode.LIST)
    return legend.placement(common.LegendPlacement.BOTTOM)
