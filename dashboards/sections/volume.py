"""How much the stream carries, and of what."""

from dashboards.panels import Panel, graph
from dashboards.queries import max_by, one, rate


def panels() -> list[Panel]:
    def per(label: str, counter: str, summed: str) -> dict[str, str]:
        total = max_by(f"sum without ({summed}) ({rate(one(counter))})", label)
        return {"{{" + label + "}}": f"topk(10, {total})"}

    return [
        graph(
            "Changesets",
            "All that arrive, and those of them whose link cannot be checked.",
            "suffix:/s",
            {
                "all": max_by(rate(one("changesets_total"))),
                "unchecked": max_by(rate(one("unchecked_changesets_total"))),
            },
            width=12,
        ),
        graph(
            "Bytes",
            "Record values that arrive, duplicates included.",
            "binBps",
            {"all": max_by(rate(one("received_bytes_total")))},
            width=12,
        ),
        graph(
            "Operations by table",
            "The ten busiest tables at each moment.",
            "suffix:/s",
            per("table", "operations_total", summed="op"),
        ),
        graph(
            "Operations by kind",
            "Over all tables.",
            "suffix:/s",
            per("op", "operations_total", summed="table"),
        ),
        graph(
            "Bytes by table",
            "The ten heaviest tables at each moment.",
            "binBps",
            per("table", "operation_bytes_total", summed="op"),
        ),
    ]
