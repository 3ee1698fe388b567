"""The status of a process, from the views of streams that a test has driven itself."""

from exporter.status.views import Status


def status_of(*streams, at=1_800_000_000.0):
    return Status(at, at - 3600, None, state_loaded=True, fault=None, streams=list(streams))
