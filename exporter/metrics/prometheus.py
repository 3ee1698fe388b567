"""The catalogue as a prometheus-client collector."""

from collections.abc import Callable, Iterator
from itertools import accumulate

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.metrics_core import Metric as Family
from prometheus_client.registry import Collector

from exporter.ledger.latency import BOUNDS, Latency
from exporter.ledger.views import Snapshot
from exporter.metrics.catalogue import CATALOGUE
from exporter.metrics.model import Metric

_BUCKETS = (*(str(float(bound)) for bound in BOUNDS), "+Inf")


class SnapshotCollector(Collector):
    def __init__(self, snapshot: Callable[[], Snapshot]) -> None:
        self._snapshot = snapshot

    def collect(self) -> Iterator[Family]:
        snapshot = self._snapshot()
        return (_family(metric, snapshot) for metric in CATALOGUE)


def registry(snapshot: Callable[[], Snapshot]) -> CollectorRegistry:
    collectors = CollectorRegistry()
    collectors.register(SnapshotCollector(snapshot))
    ProcessCollector(registry=collectors)
    return collectors


def _family(metric: Metric, snapshot: Snapshot) -> Family:
    if metric.kind == "histogram":
        histogram = HistogramMetricFamily(metric.name, metric.help, labels=metric.labels)
        for labels, value in metric.samples(snapshot):
            assert isinstance(value, Latency)
            buckets = list(zip(_BUCKETS, accumulate(value.counts), strict=True))
            histogram.add_metric(labels, buckets, value.seconds)
        return histogram
    kind = CounterMetricFamily if metric.kind == "counter" else GaugeMetricFamily
    family = kind(metric.name, metric.help, labels=metric.labels)
    for labels, value in metric.samples(snapshot):
        assert not isinstance(value, Latency)
        family.add_metric(labels, value)
    return family
