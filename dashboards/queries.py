"""PromQL for the chosen job, instances, streams and receivers.

Two sidecars may watch one stream, so a panel takes the `max` over them, never the `sum`.
A stream is known by its job and its name, since other jobs may use the name too.
"""

from dataclasses import dataclass

from exporter.metrics.catalogue import CATALOGUE

STREAM = "job, stream"
RECEIVER = "job, stream, receiver"

_OF_RECEIVERS = {metric.name for metric in CATALOGUE if "receiver" in metric.labels}


@dataclass(frozen=True)
class Scope:
    """Grafana escapes a variable for `=~` only if it can take several values."""

    one_stream: bool

    def __call__(self, name: str, *matchers: str) -> str:
        """The selector of `tlsync_NAME`."""
        name = f"tlsync_{name}"
        if name.removesuffix("_bucket") in _OF_RECEIVERS:
            matchers = ('receiver=~"$receiver"', *matchers)
        return self.process(name, self.chosen("stream"), *matchers)

    def process(self, name: str, *matchers: str) -> str:
        """The selector of a series that has no stream."""
        every = (self.chosen("job"), 'instance=~"$instance"', *matchers)
        return f"{name}{{{','.join(every)}}}"

    def own(self, series: str) -> str:
        """Of a process's series, those whose sidecar has lately watched the chosen streams."""
        return f"{series} and on (job, instance) last_over_time({self('up')}[1h])"

    def chosen(self, label: str) -> str:
        return f'{label}{"=" if self.one_stream else "=~"}"${label}"'


one = Scope(one_stream=True)
many = Scope(one_stream=False)


def highest(series: str, by: str = "") -> str:
    return f"max by ({by}) ({series})" if by else f"max({series})"


def rate(counter: str) -> str:
    return f"rate({counter}[$__rate_interval])"


def age(timestamp: str) -> str:
    return f"clamp_min(timestamp({timestamp}) - {timestamp}, 0)"


def queue_age(oldest: str, depth: str) -> str:
    """An empty queue has no oldest record, which is not the same as an unknown age."""
    return f"{age(oldest)} or {depth} == 0"


def unless_zero(series: str, label: str) -> str:
    """Leaves out the kinds that never happened. If none did, one line says so."""
    return f'{series} > 0 or on () label_replace(max({series}), "{label}", "none", "", "")'
