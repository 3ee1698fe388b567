"""The foot of a stream's first screen: when its trouble began, and whether it is getting better."""

from dashboards import states
from dashboards.panels import Panel, graph, timeline
from dashboards.queries import max_by, one, queue_age


def panels() -> list[Panel]:
    oldest = queue_age(one("queue_oldest_timestamp_seconds"), one("queue_depth"))
    return [
        timeline(
            "State",
            "Each receiver's state. A blank is a time with no data.",
            {"{{receiver}}": states.receiver_states(one)},
            states.WORDS,
            width=12,
            height=5,
        ),
        graph(
            "Oldest queued record",
            "Its age, or 0 while the queue is empty.",
            "s",
            {"{{receiver}}": max_by(oldest, "receiver")},
            width=12,
            height=5,
        ),
    ]
