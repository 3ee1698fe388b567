"""All chosen streams: when trouble began, and what their sidecars cannot see."""

from dashboards import problems, states
from dashboards.panels import PLAIN, Panel, ValueLabels, graph, timeline
from dashboards.queries import RECEIVER, STREAM, many, max_by, queue_age, rate
from dashboards.tables import Column, table_panel

_NAME = "{{stream}} / {{receiver}}"
_SOURCE: ValueLabels = {0: ("Readable", PLAIN), 1: ("Unreachable", "red")}
_HOLD: ValueLabels = {0: ("No", PLAIN), 1: ("On hold", "blue")}


def panels() -> list[Panel]:
    oldest = queue_age(many("queue_oldest_timestamp_seconds"), many("queue_depth"))
    return [
        timeline(
            "Trouble",
            "The worst state of all, and below it each receiver at the times when it was not OK.",
            {
                "Worst of all": problems.worst_state(many),
                _NAME: f"{states.receiver_states(many)} > {states.RANK['ok']}",
            },
            states.WORDS,
            height=6,
        ),
        graph(
            "Oldest queued record",
            "How far behind each receiver is. A line that climbs steadily is one that is stuck.",
            "s",
            {_NAME: max_by(oldest, RECEIVER)},
            width=12,
        ),
        graph(
            "Queue",
            "Records that each receiver can read and has not committed.",
            "short",
            {_NAME: max_by(many("queue_depth"), RECEIVER)},
            width=12,
            integers=True,
        ),
        table_panel(
            "Streams",
            "During a hold nothing is stopped. Blind spots and legacy origins are where a loss"
            " could go unnoticed.",
            STREAM,
            [
                Column("Source", max_by(f"1 - {many('up')}", STREAM), labels=_SOURCE),
                Column("Hold", max_by(many("held"), STREAM), labels=_HOLD),
                Column("Blind spots", max_by(many("blind_spots_open"), STREAM)),
                Column("Legacy origins", max_by(many("legacy_origins"), STREAM)),
                Column("Changesets", max_by(rate(many("changesets_total")), STREAM), "suffix:/s"),
            ],
            height=6,
        ),
    ]
