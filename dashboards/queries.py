"""PromQL for the chosen job, instances, streams and receivers.

Two sidecars, or two replicas of one, may report a stream, so a panel takes the `max` over them,
never the `sum`. A stream is known by its job and its name, since other jobs may use the name too.
Over OTLP, a series that has ended keeps its last value for some minutes, so a panel reads such a
series beside one that always exists.
"""

import json
from dataclasses import dataclass

from exporter.features.registry import CATALOGUE

SIDECAR = "job, instance"
STREAM = "job, stream"
RECEIVER = "job, stream, receiver"

_RECEIVER_METRICS = {metric.name for metric in CATALOGUE if "receiver" in metric.labels}


@dataclass(frozen=True)
class Selectors:
    """Builds selectors from a dashboard's variables, for one stream or for many.

    Queries call it `m`, for metric: `m("gaps_open")` selects `tlsync_gaps_open`.
    """

    one_stream: bool

    def __call__(self, name: str, *matchers: str) -> str:
        """The selector of `tlsync_NAME`."""
        name = f"tlsync_{name}"
        if name.removesuffix("_bucket") in _RECEIVER_METRICS:
            matchers = ('receiver=~"$receiver"', *matchers)
        return self.process(name, self.matcher("stream"), *matchers)

    def process(self, name: str, *matchers: str) -> str:
        """The selector of a series that has no stream."""
        every = (self.matcher("job"), 'instance=~"$instance"', *matchers)
        return f"{name}{{{','.join(every)}}}"

    def watching(self, series: str) -> str:
        """Keep the series of sidecars that watched the chosen streams in the last hour."""
        return f"{series} and on (job, instance) last_over_time({self('up')}[1h])"

    def matcher(self, label: str) -> str:
        # Grafana escapes a variable for `=~` only if it can take several values.
        return f'{label}{"=" if self.one_stream else "=~"}"${label}"'


one = Selectors(one_stream=True)
many = Selectors(one_stream=False)


def max_by(series: str, by: str = "") -> str:
    return f"max by ({by}) ({series})" if by else f"max({series})"


def rate(counter: str) -> str:
    return f"rate({counter}[$__rate_interval])"


def age(timestamp: str) -> str:
    return f"clamp_min(timestamp({timestamp}) - {timestamp}, 0)"


def queue_age(oldest: str, depth: str) -> str:
    """The oldest record's age, or 0 for an empty queue, which would otherwise look unknown."""
    return f"{depth} == 0 or {age(oldest)}"


def unless_zero(series: str, label: str) -> str:
    """Drop the series that are 0. If all are, show one line labelled "none"."""
    return f"{series} > 0 or on () {labelled(max_by(series), label, 'none')}"


def labelled(series: str, label: str, value: str, source: str = "", pattern: str = "") -> str:
    """Set a label: always, or where the label `source` matches `pattern`."""
    return f"label_replace({series}, {_strings(label, value, source, pattern)})"


def joined(series: str, label: str, separator: str, *sources: str) -> str:
    return f"label_join({series}, {_strings(label, separator, *sources)})"


def urls(m: Selectors) -> str:
    """1 for each sidecar, with its `url`: that of a live replica, or else the last known."""
    info = m("url_info")
    known = max_by(f"2 * {info} or last_over_time({info}[1h])", f"{SIDECAR}, url")
    return f"sgn(topk by ({SIDECAR}) (1, {known}))"


def _strings(*texts: str) -> str:
    return ", ".join(map(json.dumps, texts))
