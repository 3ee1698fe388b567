"""What the vault holds, and the repairs that have been made."""

from dashboards.panels import Panel, graph
from dashboards.queries import max_by, one, unless_zero


def panels() -> list[Panel]:
    return [
        graph(
            "Records in the vault",
            "No data without a vault. A loss of uncovered records could not be undone from it.",
            "short",
            {
                "held": max_by(one("vault_records")),
                "uncommitted and not held": max_by(one("vault_uncovered_records")),
            },
            width=6,
            integers=True,
        ),
        graph(
            "Size of the vault",
            "At its limit it drops what is committed first, and then takes no new records.",
            "bytes",
            {"on disk": max_by(one("vault_bytes")), "limit": max_by(one("vault_max_bytes"))},
            width=6,
        ),
        graph(
            "Repairs so far, by outcome",
            "A running total: each step is a repair by the sidecar that ended.",
            "short",
            {"{{outcome}}": unless_zero(max_by(one("repairs_total"), "outcome"), "outcome")},
            width=6,
            integers=True,
        ),
        graph(
            "Records replayed so far",
            "A running total of the copies that were written from the vault.",
            "short",
            {"copies": max_by(one("replayed_records_total"))},
            width=6,
            integers=True,
        ),
    ]
