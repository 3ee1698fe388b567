"""What has arrived"""

from exporter.metrics.model import by_origin, of_records, of_stream
from tlsync import Reason

METRICS = (
    of_records(
        "received_revision",
        "The highest revision that has arrived.",
        lambda s: by_origin((each.origin, each.received) for each in s.origins),
        "origin",
    ),
    of_stream(
        "received_offset",
        "The next offset that the sidecar will read.",
        lambda s: {each.partition: each.received for each in s.partitions},
        "partition",
    ),
    of_records(
        "received_timestamp_seconds", "The newest record's timestamp.", lambda s: s.received_at
    ),
    of_records("changesets_total", "Changesets read, duplicates included.", lambda s: s.changesets),
    of_records("received_bytes_total", "Bytes of record values read.", lambda s: s.bytes),
    of_records("duplicates_total", "Changesets that had come before.", lambda s: s.duplicates),
    of_records(
        "conflicts_total",
        "Changesets that use a revision again, with a later commit time.",
        lambda s: s.conflicts,
    ),
    of_records(
        "unchecked_changesets_total",
        "Changesets whose link cannot be checked, as legacy ones have none.",
        lambda s: s.unchecked,
    ),
    of_records(
        "legacy_origins",
        "Origins whose latest changeset was a legacy one.",
        lambda s: sum(each.legacy for each in s.origins),
    ),
    of_records(
        "invalid_records_total",
        "Records that cannot be read.",
        lambda s: {reason.value: 0 for reason in Reason} | s.invalid,
        "reason",
    ),
    of_records(
        "operations_total",
        "Operations within changesets.",
        lambda s: {(each.table, each.op): each.count for each in s.operations},
        "table",
        "op",
    ),
    of_records(
        "operation_bytes_total",
        "Bytes of those operations.",
        lambda s: {(each.table, each.op): each.bytes for each in s.operations},
        "table",
        "op",
    ),
)
