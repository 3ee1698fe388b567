"""Receivers"""

from exporter.ledger.picture.views import State
from exporter.metrics.model import by_origin, of_receiver

METRICS = (
    of_receiver(
        "receiver_state",
        "1 for the present state, 0 for the others.",
        lambda r: {state: state is r.state for state in State},
        "state",
    ),
    of_receiver("receiver_members", "Members of its group.", lambda r: r.members),
    of_receiver(
        "receiver_quiet",
        "1 if its gaps and delays page no one, and no alert stops it.",
        lambda r: r.quiet,
    ),
    of_receiver(
        "group_info",
        "Its group's state and protocol. Always 1.",
        lambda r: {(r.group, r.group_state, r.group_protocol): 1} if r.group_state else None,
        "group",
        "state",
        "protocol",
    ),
    of_receiver(
        "partition_owner_info",
        "The member that has a partition in which records wait. Always 1.",
        lambda r: {(p, m.client_id, m.host): 1 for p, m in r.owners.items()},
        "partition",
        "client_id",
        "host",
    ),
    of_receiver(
        "committed_revision",
        "The highest revision that it has durably processed.",
        lambda r: by_origin(r.committed_revisions.items()),
        "origin",
    ),
    of_receiver(
        "committed_offset", "Its group's commit.", lambda r: r.committed_offsets, "partition"
    ),
    of_receiver(
        "checkpoint_up", "1 while its configured checkpoint can be read.", lambda r: r.checkpoint_up
    ),
    of_receiver("rewinds_total", "Times that a commit moved back.", lambda r: r.rewinds),
    of_receiver(
        "queue_depth", "Records that it can read and has not committed.", lambda r: r.queue.depth
    ),
    of_receiver(
        "queue_exact",
        "0 where the queue's depth is only a bound.",
        lambda r: None if r.queue.depth is None else r.queue.exact,
    ),
    of_receiver("queue_bytes", "Bytes of the queued records' values.", lambda r: r.queue.bytes),
    of_receiver(
        "queue_oldest_timestamp_seconds",
        "The oldest queued record's timestamp. Absent while the queue is empty.",
        lambda r: r.queue.oldest_at,
    ),
    of_receiver(
        "commit_latency_seconds",
        "From a changeset's commit at its source until the receiver's commit is seen.",
        lambda r: r.latency,
    ),
    of_receiver(
        "clock_skew_total",
        "Changesets left out of the latency, as their source's clock is ahead.",
        lambda r: r.latency.skewed,
    ),
    of_receiver(
        "dead_letters_total",
        "Dead letters that have arrived.",
        lambda r: r.dead_letters.total if r.dead_letters else None,
    ),
    of_receiver(
        "dead_letters",
        "Dead letters that their topic still holds.",
        lambda r: r.dead_letters.held if r.dead_letters else None,
    ),
    of_receiver(
        "dead_letter_errors_total",
        "Dead letters by the topic that they came from and their class of error.",
        lambda r: (
            {(k.origin_topic, k.error): k.count for k in r.dead_letters.kinds}
            if r.dead_letters
            else None
        ),
        "origin_topic",
        "error_class",
    ),
)
