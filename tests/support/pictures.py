"""Snapshots of ledgers that a test has driven by hand."""

from exporter.status.views import Snapshot


def snapshot_of(*streams, at=1_800_000_000.0):
    return Snapshot(at, at - 3600, None, True, None, list(streams))
