"""What has arrived, against what each receiver has committed."""

from dashboards.panels import Panel, graph
from dashboards.queries import max_by, one


def panels() -> list[Panel]:
    def offsets(name: str, by: str = "") -> str:
        return max_by(f"sum without (partition) ({one(name)})", by)

    return [
        graph(
            "Revisions received and committed",
            "For each origin. Revisions are not consecutive, so a jump is no loss.",
            "none",
            {
                "received, origin {{origin}}": max_by(one("received_revision"), "origin"),
                "{{receiver}}, origin {{origin}}": max_by(
                    one("committed_revision"), "receiver, origin"
                ),
            },
            width=12,
            integers=True,
            from_zero=False,
        ),
        graph(
            "Offsets received and committed",
            "Summed over the partitions. A line that falls is a rewind, or a recreated topic.",
            "none",
            {
                "received": offsets("received_offset"),
                "{{receiver}}": offsets("committed_offset", "receiver"),
            },
            width=12,
            integers=True,
            from_zero=False,
        ),
        graph(
            "Queue",
            "Records that each receiver can read and has not committed. On a compacted topic, or"
            " while the sidecar catches up, this is an upper bound.",
            "short",
            {"{{receiver}}": max_by(one("queue_depth"), "receiver")},
            width=12,
            integers=True,
        ),
        graph(
            "Queue size",
            "Bytes of the queued records' values.",
            "bytes",
            {"{{receiver}}": max_by(one("queue_bytes"), "receiver")},
            width=12,
        ),
    ]
