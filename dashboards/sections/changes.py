"""What only a stream of database changes can show."""

from dashboards.panels import Panel, graph
from dashboards.queries import max_by, one, unless_zero


def panels() -> list[Panel]:
    def by_table(counter: str) -> dict[str, str]:
        return {"{{table}}": f"topk(10, {unless_zero(max_by(one(counter), 'table'), 'table')})"}

    formats = " No data but for GoldenGate, DataWorks, Debezium and Canal."
    return [
        graph(
            "Schema changes so far",
            "A running total, for the ten tables with the most." + formats,
            "short",
            by_table("schema_changes_total"),
            integers=True,
            width=12,
        ),
        graph(
            "Changes out of order so far",
            "A running total, for the ten tables with the most. Duplicates are not among them."
            + formats,
            "short",
            by_table("disorder_total"),
            integers=True,
            width=12,
        ),
        graph(
            "Transactions so far",
            "Debezium's, by whether all their rows have reached the topic. No data without a"
            " transaction_topic.",
            "short",
            {"{{outcome}}": max_by(one("transactions_total"), "outcome")},
            integers=True,
            width=12,
        ),
        graph(
            "Tables in their first load",
            "No data until a row of a Debezium snapshot has been seen.",
            "short",
            {"loading": f"sum({max_by(one('first_load_running'), 'table')})"},
            integers=True,
            width=12,
        ),
    ]
