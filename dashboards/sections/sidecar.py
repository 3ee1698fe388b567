"""The health of the sidecars themselves, with one line for each."""

from dashboards.panels import Panel, ValueLabels, graph, timeline
from dashboards.queries import age, one, rate
from dashboards.states import scrapes

_WORKS: ValueLabels = {0: ("No", "red"), 1: ("Yes", "green")}


def panels() -> list[Panel]:
    return [
        timeline(
            "Health",
            "Whether each sidecar answers Prometheus, reads this stream and saves its state.",
            {
                "{{instance}} answers": scrapes(one),
                "{{instance}} reads": one("up"),
                "{{instance}} saves": one("state_saved"),
            },
            _WORKS,
            height=6,
        ),
        graph(
            "Yet to read",
            "Offsets that it has not read. A gap among them is not found yet.",
            "short",
            {"{{instance}}": one("tail_lag")},
            width=6,
            integers=True,
        ),
        graph(
            "Time since the last poll",
            "The age of the offsets and commits that it shows.",
            "s",
            {"{{instance}}": age(one("last_poll_timestamp_seconds"))},
            width=6,
        ),
        graph(
            "CPU",
            "Of one core, for all the streams of the process.",
            "percentunit",
            {"{{instance}}": one.watching(rate(one.process("process_cpu_seconds_total")))},
            width=6,
        ),
        graph(
            "Memory",
            "Resident, for all the streams of the process.",
            "bytes",
            {"{{instance}}": one.watching(one.process("process_resident_memory_bytes"))},
            width=6,
        ),
    ]
