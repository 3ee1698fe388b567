"""Records that a receiver skips, cannot read or sends to a dead-letter topic."""

from dashboards.panels import Panel, graph
from dashboards.queries import max_by, one, rate, unless_zero


def panels() -> list[Panel]:
    errors = max_by(
        f"sum without (origin_topic) ({one('dead_letter_errors_total')})", "receiver, error_class"
    )
    return [
        graph(
            "Duplicates and conflicts",
            "A duplicate is harmless, and a repair sends many. A conflict is new data under an"
            " old revision, which the receiver skips.",
            "suffix:/s",
            {
                "duplicates": max_by(rate(one("duplicates_total"))),
                "conflicts": max_by(rate(one("conflicts_total"))),
            },
            width=6,
        ),
        graph(
            "Unreadable records so far",
            "A running total, by reason.",
            "short",
            {"{{reason}}": unless_zero(max_by(one("invalid_records_total"), "reason"), "reason")},
            width=6,
            integers=True,
        ),
        graph(
            "Dead letters held",
            "What each receiver's `dead_letter_topic` still holds. No data without one.",
            "short",
            {"{{receiver}}": max_by(one("dead_letters"), "receiver")},
            width=6,
            integers=True,
        ),
        graph(
            "Dead letters so far, by error",
            "A running total. No data until the first one arrives on a `dead_letter_topic`.",
            "short",
            {"{{receiver}} {{error_class}}": errors},
            width=6,
            integers=True,
        ),
    ]
