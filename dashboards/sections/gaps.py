"""Gaps, stops and brakes over time."""

from dashboards.panels import Panel, graph
from dashboards.queries import max_by, one, unless_zero


def panels() -> list[Panel]:
    by_cause = max_by(one("gaps_total"), "receiver, cause")
    return [
        graph(
            "Gaps so far, by cause",
            "A running total: each step is a gap that opened.",
            "short",
            {"{{receiver}} {{cause}}": unless_zero(by_cause, "cause")},
            width=6,
            integers=True,
        ),
        graph(
            "Stops so far",
            "A running total: each step is a stop, by alert, by `stop_on_gap` or by hand.",
            "short",
            {"{{receiver}}": max_by(one("stops_total"), "receiver")},
            width=6,
            integers=True,
        ),
        graph(
            "Brakes in trouble",
            "A failing brake did not engage or release. An unready one fails its routine check."
            " Of the receiver that has the most.",
            "short",
            {
                "failing": max_by(one("brakes_failing")),
                "unready": max_by(one("brakes_unready")),
            },
            width=6,
            integers=True,
        ),
        graph(
            "Blind spots and holds",
            "A blind spot may or may not have reached a receiver. The hold is 1 while it lasts.",
            "short",
            {"blind spots": max_by(one("blind_spots_open")), "hold": max_by(one("held"))},
            width=6,
            integers=True,
        ),
    ]
