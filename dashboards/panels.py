"""The few kinds of panel, so that all of one kind look alike."""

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
Words = Mapping[int, tuple[str, str]]  # The text and the colour of each value.
_Panel = TypeVar("_Panel", stat.Panel, statetimeline.Panel, table.Panel, timeseries.Panel)


def graph(
    title: str,
    description: str,
    unit: str,
    lines: Mapping[str, str],
    *,
    width: int = 8,
    whole: bool = False,
    from_zero: bool = True,
) -> timeseries.Panel:
    """`lines` has a query for each legend. `whole` is for counts, which move in steps."""
    panel = (
        described(timeseries.Panel(), title, description, unit, width, 7)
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
    if whole:
        panel.decimals(0).line_interpolation(common.LineInterpolation.STEP_AFTER)
    if from_zero:
        panel.min(0).axis_soft_max(2 if whole else 1)
    return panel


def tile(title: str, description: str, expr: str, *, width: int) -> stat.Panel:
    """The present value. An instant query, since a range would show the last one it had."""
    return (
        described(stat.Panel(), title, description, "none", width, 4)
        .with_target(query(expr).instant())
        .reduce_options(options.ReduceDataOptions().calcs(["last"]))
        .color_mode(common.BigValueColorMode.BACKGROUND_SOLID)
        .graph_mode(common.BigValueGraphMode.NONE)
        .justify_mode(common.BigValueJustifyMode.CENTER)
        .thresholds(alarm(None))
    )


def timeline(
    title: str, description: str, lines: Mapping[str, str], words: Words, *, height: int
) -> statetimeline.Panel:
    return (
        described(statetimeline.Panel(), title, description, "none", 24, height)
        .targets([query(expr, n).legend_format(key) for n, (key, expr) in enumerate(lines.items())])
        .mappings(in_words(words))
        # With colours by threshold, Grafana would merge the states into the thresholds' ranges.
        .color_scheme(FieldColor().mode(model.FieldColorModeId.FIXED).fixed_color("gray"))
        .merge_values(True)
        .show_value(common.VisibilityMode.AUTO)
        .fill_opacity(80)
        .legend(_legend().show_legend(False))
    )


def alarm(colour: str | None) -> ThresholdsConfig:
    """Plain for 0 and for no data, and `colour` from 1 up."""
    steps = [model.Threshold(color=PLAIN)]
    if colour:
        steps.append(model.Threshold(value=1, color=colour))
    return ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(steps)


def in_words(words: Words) -> list[model.ValueMapping]:
    results = {
        str(value): model.ValueMappingResult(text=text, color=colour, index=index)
        for index, (value, (text, colour)) in enumerate(words.items())
    }
    return [model.ValueMap(options=results)]


def described(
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
