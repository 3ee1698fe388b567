"""Who is connected, and who keeps starting over."""

from dashboards.panels import Panel, graph
from dashboards.queries import highest, one


def panels() -> list[Panel]:
    return [
        graph(
            "Group members",
            "Members of each receiver's consumer group. No data where it cannot be described.",
            "short",
            {"{{receiver}}": highest(one("receiver_members"), "receiver")},
            whole=True,
        ),
        graph(
            "Reconnects so far",
            "A running total, for each sidecar and for the receivers that report.",
            "short",
            {
                "sidecar {{instance}}": one("reconnects_total"),
                "{{receiver}}": highest(one("receiver_reconnects_total"), "receiver"),
            },
            whole=True,
        ),
        graph(
            "Rewinds so far",
            "A running total: each step is a commit that moved back.",
            "short",
            {"{{receiver}}": highest(one("rewinds_total"), "receiver")},
            whole=True,
        ),
    ]
