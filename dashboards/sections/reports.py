"""What only a receiver knows. No data unless it uses the guard or posts reports."""

from dashboards.panels import Panel, graph
from dashboards.queries import age, max_by, one, queue_age, rate


def panels() -> list[Panel]:
    def per_second(counter: str, by: str = "receiver") -> str:
        return max_by(rate(one(counter)), by)

    depth = one("receiver_queue_depth")
    oldest = queue_age(one("receiver_queue_oldest_timestamp_seconds"), depth)
    return [
        graph(
            "Time in each stage",
            "The share of the time that it spends there. Several instances can pass 100%.",
            "percentunit",
            {
                "{{receiver}} {{stage}}": per_second(
                    "receiver_stage_seconds_total", "receiver, stage"
                )
            },
            width=12,
        ),
        graph(
            "Duplicates, conflicts and dead letters",
            "Duplicates that it skipped, idempotency conflicts and dead letters, by its own count.",
            "suffix:/s",
            {
                "{{receiver}} duplicates": per_second("receiver_duplicates_total"),
                "{{receiver}} conflicts": per_second("receiver_idempotency_conflicts_total"),
                "{{receiver}} dead letters": per_second("receiver_dead_letters_total"),
            },
            width=12,
        ),
        graph(
            "Internal queue",
            "Items that it has fetched and not yet applied.",
            "short",
            {"{{receiver}}": max_by(depth, "receiver")},
            integers=True,
        ),
        graph(
            "Oldest internal item",
            "Its age, or 0 while that queue is empty.",
            "s",
            {"{{receiver}}": max_by(oldest, "receiver")},
        ),
        graph(
            "Time since the last report",
            "A line that climbs is a receiver that has fallen silent.",
            "s",
            {"{{receiver}}": max_by(age(one("receiver_report_timestamp_seconds")), "receiver")},
        ),
    ]
