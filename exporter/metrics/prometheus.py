"""The catalogue as a prometheus-client collector."""

from collections.abc import Callable, Iterator
from itertools import accumulate

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    UnknownMetricFamily,
)
from prometheus_client.metrics_core import Metric as Family
from prometheus_client.registry import Collector

from exporter.ledger.judging.latency import BOUNDS, Latency
from exporter.ledger.picture.views import Snapshot
from exporter.metrics import kafka_exporter
from exporter.metrics.catalogue import CATALOGUE
from exporter.metrics.model import Metric

_BUCKETS = (*(str(float(bound)) for bound in BOUNDS), "+Inf")
# OpenMetrics names a counter's family without _total, which a gauge may have taken.
_SHADOWED = {f"{metric.name}_total" for metric in CATALOGUE}


class SnapshotCollector(Collector):
    def __init__(self, snapshot: Callable[[], Snapshot], is_openmetrics: bool = False) -> None:
        self._snapshot, self._untyped = snapshot, _SHADOWED if is_openmetrics else set()

    def collect(self) -> Iterator[Family]:
        snapshot = self._snapshot()
        yield from (_family(metric, snapshot, metric.name in self._untyped) for metric in CATALOGUE)
        if snapshot.serves_kafka_exporter:
            yield from kafka_exporter.families(snapshot)


def registry(snapshot: Callable[[], Snapshot], is_openmetrics: bool = False) -> CollectorRegistry:
    collectors = CollectorRegistry()
    collectors.register(SnapshotCollector(snapshot, is_openmetrics))
    ProcessCollector(registry=collectors)
    return collectors


def _family(metric: Metric, snapshot: Snapshot, is_untyped: bool) -> Family:
    if metric.kind == "histogram":
        histogram = HistogramMetricFamily(metric.name, metric.help, labels=metric.labels)
        for labels, value in metric.samples(snapshot):
            assert isinstance(value, Latency)
            buckets = list(zip(_BUCKETS, accumulate(value.counts), strict=True))
            histogram.add_metric(labels, buckets, value.seconds)
        return histogram
    kind = CounterMetricFamily if metric.kind == "counter" else GaugeMetricFamily
    family = (UnknownMetricFamily if is_untyped else kind)(
        metric.name, metric.help, labels=metric.labels
    )
    for labels, value in metric.samples(snapshot):
        assert not isinstance(value, Latency)
        family.add_metric(labels, value)
    return family
