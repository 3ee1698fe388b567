"""A stream's records, and its sender."""

from alerts.model import Alert, Scope
from alerts.templates import for_each, in_words

_REASONS = {
    "null": "a record has no value",
    "truncated": "a record ends too early",
    "foreign": "a record is not in the stream's format",
    "unknown_version": "a record has an unknown version of the format",
    "malformed": "a record's syntax or one of its fields is wrong",
    "bad_headers": "a record's headers cannot be read",
    "unknown_schema": "the registry has no usable schema for a record",
}

RULES = [
    Alert(
        name="TLSyncUnreadableRecords",
        scope=Scope.STREAM,
        severity="warning",
        expr="""
            increase(tlsync_invalid_records_total[15m]) > 0
            unless ignoring (reason) last_over_time(tlsync_quiet[15m]) == 1
        """,
        summary="A stream carries records that cannot be read",
        description="""
            {{ $labels.stream }} has new unreadable records, about {{ $value | printf "%.0f" }} in
            15 minutes. One may block a receiver.
        """,
        details=(f"The reason is {in_words('$labels.reason', _REASONS)}.",),
    ),
    Alert(
        name="TLSyncDuplicateSurge",
        comment="""
            `for` outlasts the window, so one burst (a retry, the backlog at a first start) is no
            surge. Nor is what a sender sends again for a repair, or during a hold.
        """,
        scope=Scope.STREAM,
        severity="warning",
        wait="10m",
        expr="""
            increase(tlsync_duplicates_total[5m]) > 100
            and rate(tlsync_duplicates_total[5m]) > 0.2 * rate(tlsync_changesets_total[5m])
            unless ignoring (receiver, replica) max_over_time(tlsync_gaps_open[1h]) > 0
            unless tlsync_held == 1
            unless tlsync_quiet == 1
        """,
        summary="A sender keeps sending the same changesets",
        description="""
            Over a fifth of the changesets on {{ $labels.stream }} had come before, about
            {{ $value | printf "%.0f" }} in 5 minutes.
        """,
    ),
    Alert(
        name="TLSyncLegacyMessages",
        scope=Scope.STREAM,
        severity="warning",
        wait="15m",
        expr="tlsync_legacy_origins > 0 unless tlsync_quiet == 1",
        summary="A sender's messages cannot be checked for loss",
        description="""
            {{ $labels.stream }} carries legacy messages, which name no previous revision. One that
            never reaches Kafka will not be noticed.
        """,
    ),
    Alert(
        name="TLSyncSenderStalled",
        comment="""
            TopLogic's sender may sleep for 10 minutes after a failure. `for` and the default
            `sender.stall_after` together outlast that.
        """,
        scope=Scope.STREAM,
        severity="critical",
        wait="6m",
        expr="tlsync_sender_stalled == 1",
        summary="A sender has work and sends none",
        description="""
            The sender of {{ $labels.stream }} has unsent work and does not move, so its receivers
            fall behind with empty queues.
            It may be down or paused, or a changeset may be too large for Kafka.
        """,
        details=(for_each("max(tlsync_sender_paused{}) == 1", "Its task is paused."),),
    ),
]
