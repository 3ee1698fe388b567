"""Loss that can still be prevented."""

from dashboards.panels import Panel, graph
from dashboards.queries import max_by, one, unless_zero


def panels() -> list[Panel]:
    return [
        graph(
            "Until retention may delete a queued record",
            "By time or by size, whichever is sooner. No data while the queue is empty, or where"
            " retention is unlimited or unknown.",
            "s",
            {"{{receiver}}": f"min by (receiver) ({one('retention_headroom_seconds')})"},
        ),
        graph(
            "Time to catch up",
            "At the drain rate of the last 5 minutes. No line while the queue does not shrink.",
            "s",
            {"{{receiver}}": max_by(one("catch_up_seconds"), "receiver")},
        ),
        graph(
            "Risks of loss",
            "1 for each check that fails, and how many could not be made. `tlsync doctor` and the"
            " monitor page give the reasons and the commands.",
            "short",
            {
                "{{check}}": unless_zero(max_by(one("doctor_risk"), "check"), "check"),
                "not checked": max_by(one("doctor_unchecked")),
            },
            integers=True,
        ),
    ]
