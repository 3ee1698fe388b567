"""From a changeset's commit at its source to the receiver's commit."""

from dashboards.panels import Panel, graph
from dashboards.queries import max_by, one, rate


def panels() -> list[Panel]:
    buckets = rate(one("commit_latency_seconds_bucket"))
    return [
        *(
            graph(
                f"Commit latency, {name}",
                "From the source's commit until the sidecar sees the receiver's, estimated from"
                " buckets. Blank while nothing is committed.",
                "s",
                {"{{receiver}}": max_by(f"histogram_quantile({share}, {buckets})", "receiver")},
            )
            for name, share in {"median": 0.5, "99th percentile": 0.99}.items()
        ),
        graph(
            "Left out for clock skew",
            "Changesets with no latency, as their source's clock is ahead of the sidecar's.",
            "suffix:/s",
            {"{{receiver}}": max_by(rate(one("clock_skew_total")), "receiver")},
        ),
    ]
