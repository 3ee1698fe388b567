"""The health of the sidecars themselves, with one line for each."""

from dashboards.panels import Panel, ValueLabels, graph, timeline
from dashboards.queries import age, joined, max_by, one, rate
from dashboards.states import has_leader, reporting

_WORKS: ValueLabels = {0: ("No", "red"), 1: ("Yes", "green")}


def panels() -> list[Panel]:
    cpu = rate(one.process("process_cpu_seconds_total"))
    memory = one.process("process_resident_memory_bytes")
    return [
        timeline(
            "Health",
            "Whether each process answers Prometheus or pushes, and whether its sidecar has a"
            " leader, reads this stream and saves its state.",
            {
                "{{process}} answers": _named(reporting(one)),
                "{{instance}} has a leader": has_leader(one),
                "{{instance}} reads": max_by(one("up"), "instance"),
                "{{instance}} saves": max_by(one("state_saved"), "instance"),
            },
            _WORKS,
            height=6,
        ),
        graph(
            "Yet to read",
            "Offsets that it has not read. A gap among them is not found yet.",
            "short",
            {"{{instance}}": max_by(one("tail_lag"), "instance")},
            width=6,
            integers=True,
        ),
        graph(
            "Time since the last poll",
            "The age of the offsets and commits that it shows.",
            "s",
            {"{{instance}}": max_by(age(one("last_poll_timestamp_seconds")), "instance")},
            width=6,
        ),
        graph(
            "CPU",
            "Of one core, for all the streams of the process.",
            "percentunit",
            {"{{process}}": _named(one.watching(cpu))},
            width=6,
        ),
        graph(
            "Memory",
            "Resident, for all the streams of the process.",
            "bytes",
            {"{{process}}": _named(one.watching(memory))},
            width=6,
        ),
    ]


def _named(series: str) -> str:
    """Add the label `process`: the instance, and the replica if it is one."""
    return joined(series, "process", " ", "instance", "replica")
