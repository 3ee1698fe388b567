"""The catalogue as a prometheus-client collector."""

from collections.abc import Callable, Iterator, Sequence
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

from exporter.core.progress.statistics import LATENCY_BUCKETS
from exporter.metrics import kafka_exporter
from exporter.metrics.model import Metric
from exporter.status.views import LatencyView, Status

_BUCKETS = (*(str(float(bound)) for bound in LATENCY_BUCKETS), "+Inf")


class StatusCollector(Collector):
    def __init__(
        self, metrics: Sequence[Metric], status: Callable[[], Status], is_openmetrics: bool = False
    ) -> None:
        self._metrics, self._status = metrics, status
        # OpenMetrics drops _total from a counter's family. Where a gauge has that name, the counter
        # is served without a type.
        self._untyped = {f"{each.name}_total" for each in metrics if is_openmetrics}

    def collect(self) -> Iterator[Family]:
        status = self._status()
        yield from (_family(each, status, each.name in self._untyped) for each in self._metrics)
        if status.serves_kafka_exporter:
            yield from kafka_exporter.families(status)


def registry(
    metrics: Sequence[Metric], status: Callable[[], Status], is_openmetrics: bool = False
) -> CollectorRegistry:
    collectors = CollectorRegistry()
    collectors.register(StatusCollector(metrics, status, is_openmetrics))
    ProcessCollector(registry=collectors)
    return collectors


def _family(metric: Metric, status: Status, is_untyped: bool) -> Family:
    if metric.kind == "histogram":
        histogram = HistogramMetricFamily(metric.name, metric.help, labels=metric.labels)
        for labels, value in metric.samples(status):
            assert isinstance(value, LatencyView)
            buckets = list(zip(_BUCKETS, accumulate(value.counts), strict=True))
            histogram.add_metric(labels, buckets, value.seconds)
        return histogram
    kind = CounterMetricFamily if metric.kind == "counter" else GaugeMetricFamily
    family = (UnknownMetricFamily if is_untyped else kind)(
        metric.name, metric.help, labels=metric.labels
    )
    for labels, value in metric.samples(status):
        assert not isinstance(value, LatencyView)
        family.add_metric(labels, value)
    return family
