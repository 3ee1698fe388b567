"""The sidecar gives each receiver one state, by its own `stall_after` and `max_age`. `waiting`
(asleep after a repair or a resume) has no rule on purpose.
"""

from alerts.model import Alert, Scope
from alerts.templates import for_each

_QUEUE = for_each(
    "floor(time() - min(tlsync_queue_oldest_timestamp_seconds{}))",
    "Its oldest queued record is {{ .Value | humanizeDuration }} old.",
)

RULES = [
    Alert(
        name="TLSyncStalled",
        comment="""
            A receiver that crashes and restarts is alternately stalled and absent. Counting both
            keeps that from resetting `for`.
        """,
        scope=Scope.RECEIVER,
        severity="critical",
        wait="1m",
        expr="""
            max without (state) (tlsync_receiver_state{state=~"stalled|absent"}) == 1
            and ignoring (state) max_over_time(tlsync_receiver_state{state="stalled"}[5m]) == 1
            unless tlsync_receiver_quiet == 1
        """,
        summary="A receiver has work and is not committing",
        description="""
            {{ $labels.receiver }} on {{ $labels.stream }} is not moving, though no gap is known.
        """,
        details=(_QUEUE,),
    ),
    Alert(
        name="TLSyncAbsent",
        scope=Scope.RECEIVER,
        severity="critical",
        wait="1m",
        expr="""
            max without (state) (tlsync_receiver_state{state="absent"}) == 1
            unless tlsync_receiver_quiet == 1
        """,
        summary="A receiver has work and is not running",
        description="""
            Work waits for {{ $labels.receiver }} on {{ $labels.stream }}, and its consumer group
            has no members.
        """,
        details=(_QUEUE,),
    ),
    Alert(
        name="TLSyncLagging",
        scope=Scope.RECEIVER,
        severity="warning",
        wait="10m",
        expr="""
            max without (state) (tlsync_receiver_state{state="lagging"}) == 1
            unless tlsync_receiver_quiet == 1
        """,
        summary="A receiver is moving, but behind",
        description="""
            The queue of {{ $labels.receiver }} on {{ $labels.stream }} has been older than its
            max_age, or longer than its max_depth, for 10 minutes.
        """,
        details=(
            _QUEUE,
            for_each(
                "max(tlsync_catch_up_seconds{}) < Inf",
                "At this pace it catches up in {{ .Value | humanizeDuration }}.",
            ),
        ),
    ),
    Alert(
        name="TLSyncUnknown",
        scope=Scope.RECEIVER,
        severity="warning",
        wait="10m",
        expr="""
            max without (state) (tlsync_receiver_state{state="unknown"}) == 1
            unless tlsync_receiver_quiet == 1
        """,
        summary="A receiver's state stays unknown",
        description="""
            For 10 minutes the sidecar has been unable to tell how {{ $labels.receiver }} on
            {{ $labels.stream }} is doing.
        """,
        details=(for_each("max(tlsync_checkpoint_up{}) == 0", "Its checkpoint cannot be read."),),
    ),
    Alert(
        name="TLSyncDeadLetters",
        scope=Scope.RECEIVER,
        severity="warning",
        expr="""
            increase(tlsync_dead_letters_total[15m]) > 0
            or increase(tlsync_receiver_dead_letters_total[15m]) > 0
        """,
        summary="A receiver has new dead letters",
        description="""
            {{ $labels.receiver }} on {{ $labels.stream }} has new dead letters, about
            {{ $value | printf "%.0f" }} in 15 minutes. Its copy lacks them.
        """,
        details=(
            for_each(
                "topk(1, tlsync_dead_letter_errors_total{})",
                "The most frequent error so far is {{ .Labels.error_class }}.",
            ),
        ),
    ),
    Alert(
        name="TLSyncReceiverFlapping",
        scope=Scope.RECEIVER,
        severity="warning",
        expr="increase(tlsync_receiver_reconnects_total[15m]) >= 5",
        summary="A receiver keeps losing its connection",
        description="""
            {{ $labels.receiver }} on {{ $labels.stream }} reports about
            {{ $value | printf "%.0f" }} reconnects in 15 minutes.
        """,
    ),
]
