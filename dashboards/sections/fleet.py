"""All chosen streams: when trouble began, and what their sidecars cannot see."""

from dashboards import states
from dashboards.panels import PLAIN, Panel, Words, graph, timeline
from dashboards.queries import RECEIVER, STREAM, highest, many, queue_age, rate
from dashboards.tables import Column, listing

_NAME = "{{stream}} / {{receiver}}"
_SOURCE: Words = {0: ("Readable", PLAIN), 1: ("Unreachable", "red")}
_HOLD: Words = {0: ("No", PLAIN), 1: ("On hold", "blue")}


def panels() -> list[Panel]:
    oldest = queue_age(many("queue_oldest_timestamp_seconds"), many("queue_depth"))
    return [
        timeline(
            "Trouble",
            "The worst state of all, and below it each receiver at the times when it was not OK.",
            {
                "Worst of all": states.worst(many),
                _NAME: f"{states.of_receivers(many)} > {states.RANK['ok']}",
            },
            states.WORDS,
            height=6,
        ),
        graph(
            "Oldest queued record",
            "How far behind each receiver is. A line that climbs steadily is one that is stuck.",
            "s",
            {_NAME: highest(oldest, RECEIVER)},
            width=12,
        ),
        graph(
            "Queue",
            "Records that each receiver can read and has not committed.",
            "short",
            {_NAME: highest(many("queue_depth"), RECEIVER)},
            width=12,
            whole=True,
        ),
        listing(
            "Streams",
            "During a hold nothing is stopped. Blind spots and legacy origins are where a loss"
            " could go unnoticed.",
            STREAM,
            [
                Column("Source", highest(f"1 - {many('up')}", STREAM), words=_SOURCE),
                Column("Hold", highest(many("held"), STREAM), words=_HOLD),
                Column("Blind spots", highest(many("blind_spots_open"), STREAM)),
                Column("Legacy origins", highest(many("legacy_origins"), STREAM)),
                Column("Changesets", highest(rate(many("changesets_total")), STREAM), "suffix:/s"),
            ],
            height=6,
        ),
    ]
