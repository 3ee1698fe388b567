"""How far the data is complete, and how the daily merges stand."""

from dashboards.panels import Panel, ValueLabels, graph, timeline
from dashboards.queries import age, max_by, one
from exporter.features.merges.views import PROBLEM_CAUSES, DayCause

_COLOURS = {DayCause.DONE: "green", DayCause.UNKNOWN: "gray", DayCause.UNTRACKED: "gray"}
_LABELS: ValueLabels = {
    rank: (
        cause.replace("_", " ").capitalize(),
        "red" if cause in PROBLEM_CAUSES else _COLOURS.get(cause, "blue"),
    )
    for rank, cause in enumerate(DayCause, 1)
}


def panels() -> list[Panel]:
    states = [one("merge_state", f'cause="{cause}"') for cause in DayCause]
    ranks = " or ".join(f"{rank} * ({state} == 1)" for rank, state in enumerate(states, 1))
    return [
        graph(
            "Age of the watermark",
            "The receiver has every change that is older than this. No data while that is not"
            " known: `tlsync wait` says why.",
            "s",
            {"{{receiver}}": max_by(age(one("watermark_timestamp_seconds")), "receiver")},
        ),
        graph(
            "Tables that a receiver has yet to load",
            "No data until a snapshot mark, a query or a report tells of the first full load.",
            "short",
            {"{{receiver}}": max_by(one("full_load_pending_tables"), "receiver")},
            integers=True,
        ),
        graph(
            "Blocked days",
            "They wait behind an earlier day that is not merged. No data without `jobs`.",
            "short",
            {"{{merge}}": max_by(one("merge_blocked_days"), "merge")},
            integers=True,
        ),
        timeline(
            "The merge of the last full day",
            "`tlsync job why` and the monitor page give the root cause and its remedy.",
            {"{{merge}}": max_by(ranks, "merge")},
            _LABELS,
            height=5,
        ),
    ]
