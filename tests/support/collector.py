"""An OTLP receiver, over HTTP or gRPC, that decodes what it is sent."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import accumulate

import grpc
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2 as service
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2_grpc as grpc_service

from tests.support.local_server import Handler, LocalServer


def attributes(holder):
    return {each.key: each.value.string_value for each in holder.attributes}


class Collector:
    def __init__(self):
        self.requests = []
        self.headers = {}
        self.url = None

    def metrics(self):
        resources = [each for request in self.requests[:] for each in request.resource_metrics]
        return [m for each in resources for scope in each.scope_metrics for m in scope.metrics]

    def pushes(self):
        """Each whole push, as {(name, labels): value} with Prometheus's names."""
        by_time = {}
        for metric in self.metrics():
            for point in getattr(metric, metric.WhichOneof("data")).data_points:
                by_time.setdefault(point.time_unix_nano, {}).update(_series(metric, point))
        return list(by_time.values())[:-1]  # The last may still be incomplete.


def _series(metric, point):
    labels = frozenset(attributes(point).items())
    if not metric.HasField("histogram"):
        return {(metric.name, labels): point.as_double}
    bounds = [*map(str, point.explicit_bounds), "+Inf"]
    return {
        (f"{metric.name}_bucket", labels | {("le", bound)}): count
        for bound, count in zip(bounds, accumulate(point.bucket_counts), strict=True)
    } | {(f"{metric.name}_sum", labels): point.sum, (f"{metric.name}_count", labels): point.count}


class _Handler(Handler):
    def do_POST(self):
        assert self.path == "/v1/metrics"
        collector = self.server.collector
        collector.headers = self.headers
        collector.requests.append(service.ExportMetricsServiceRequest.FromString(self.read_body()))
        self.answer(200)


@contextmanager
def http_collector():
    with LocalServer(_Handler) as server:
        server.collector = collector = Collector()
        collector.url = server.url
        yield collector


@contextmanager
def grpc_collector():
    collector = Collector()

    class Service(grpc_service.MetricsServiceServicer):
        def Export(self, request, context):  # noqa: N802
            collector.headers = dict(context.invocation_metadata())
            collector.requests.append(request)
            return service.ExportMetricsServiceResponse()

    server = grpc.server(ThreadPoolExecutor(1))
    grpc_service.add_MetricsServiceServicer_to_server(Service(), server)
    collector.url = f"http://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    try:
        yield collector
    finally:
        server.stop(0)
