"""Nothing is lost yet. Headroom is compared with the time that the record has already waited,
so that one rule suits an hour's retention and a month's. Over OTLP, the last headroom outlasts
the queue, hence the test of its depth.
"""

from alerts.model import Alert, Scope
from alerts.templates import for_each, in_words

_STATE = for_each(
    "max by (state) (tlsync_receiver_state{}) == 1",
    "The receiver's state is `{{ .Labels.state }}`.",
)
_RISKS = {
    "retention_time": "retention.ms is shorter than a receiver may be away",
    "retention_size": "retention.bytes fills up sooner than a receiver may be back",
    "compaction": "compaction may delete records that are still needed",
    "transactions": "a row that Debezium never delivers would go unnoticed",
    "replication": "a partition has only one replica",
    "min_in_sync": "min.insync.replicas is 1",
    "unclean_election": "a replica that is behind may become the leader",
    "rights": "the sidecar lacks a right on the topic or a group",
    "auto_creation": "a deleted topic would come back empty by itself",
    "log_directories": "a broker keeps its logs in a temporary folder",
    "offset_expiry": "a group's offsets may expire while it is away",
    "partitions": "one origin's records are on several partitions",
    "message_size": "a record is close to max.message.bytes",
    "versions": "legacy changesets have no link to check",
    "sender_ahead": "the sender has sent changesets that the topic lacks",
}

RULES = [
    Alert(
        name="TLSyncRetentionNear",
        scope=Scope.RECEIVER,
        severity="warning",
        expr="""
            tlsync_retention_headroom_seconds
            < timestamp(tlsync_queue_oldest_timestamp_seconds)
              - tlsync_queue_oldest_timestamp_seconds
            unless tlsync_receiver_quiet == 1 unless tlsync_queue_depth == 0
        """,
        summary="A queued record has used up half of its retention",
        description="""
            Kafka may delete the oldest record that waits for {{ $labels.receiver }} on
            {{ $labels.stream }} in {{ $value | humanizeDuration }}.
        """,
        details=(_STATE,),
    ),
    Alert(
        name="TLSyncRetentionImminent",
        scope=Scope.RECEIVER,
        severity="critical",
        wait="1m",
        expr="""
            tlsync_retention_headroom_seconds
            < (timestamp(tlsync_queue_oldest_timestamp_seconds)
              - tlsync_queue_oldest_timestamp_seconds) / 3
            unless tlsync_receiver_quiet == 1 unless tlsync_queue_depth == 0
        """,
        summary="Retention is about to delete a queued record",
        description="""
            Kafka may delete the oldest record that waits for {{ $labels.receiver }} on
            {{ $labels.stream }} in {{ $value | humanizeDuration }}. Raise the topic's retention
            now.
        """,
        details=(_STATE,),
    ),
    Alert(
        name="TLSyncLossRisk",
        comment="The window keeps the alert firing if Kafka fails to answer one doctor run.",
        scope=Scope.STREAM,
        severity="warning",
        wait="15m",
        expr="""
            last_over_time(tlsync_doctor_risk[10m]) == 1
            unless ignoring (check) last_over_time(tlsync_quiet[10m]) == 1
        """,
        summary="A stream is set up in a way that can lose data",
        description="{{ $labels.stream }} can lose data.",
        details=(f"It fails the check {in_words('$labels.check', _RISKS)}.",),
        command="doctor STREAM",
    ),
]
