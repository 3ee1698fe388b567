"""Stops, and the brakes that enforce them."""

from alerts.model import Alert, Scope
from alerts.templates import either, for_each

_SINCE = for_each(
    "floor(min(tlsync_stop_timestamp_seconds{}))",
    "The stop was made at {{ .Value | humanizeTimestamp }}.",
)

RULES = [
    Alert(
        name="TLSyncStopped",
        scope=Scope.RECEIVER,
        severity="warning",
        wait="1m",
        expr="tlsync_receiver_stopped == 1",
        summary="A receiver is told to stop",
        description="""
            {{ $labels.receiver }} on {{ $labels.stream }} is told to stop until someone resumes it.
        """,
        details=(
            _SINCE,
            either("max(tlsync_gaps_open{})", "It has an open gap.", "It has no open gap."),
        ),
    ),
    Alert(
        name="TLSyncStopForgotten",
        comment="""
            Once its gap has ended, nothing else pages for a receiver that was never resumed.
        """,
        scope=Scope.RECEIVER,
        severity="critical",
        wait="1h",
        expr="""
            tlsync_receiver_stopped == 1 and tlsync_gaps_open == 0
            unless ignoring (receiver) tlsync_held == 1
        """,
        summary="A stop still stands though no gap is open",
        description="""
            The stop of {{ $labels.receiver }} on {{ $labels.stream }} has stood for an hour with no
            gap. Resume it before retention deletes its queue.
        """,
        details=(_SINCE,),
    ),
    Alert(
        name="TLSyncStopNotEnforced",
        comment="Over OTLP, the last value of tlsync_stop_enforced outlasts the stop.",
        scope=Scope.RECEIVER,
        severity="warning",
        wait="2m",
        expr="tlsync_stop_enforced == 0 unless tlsync_receiver_stopped == 0",
        summary="A stop is requested, but not enforced",
        description="""
            No brake or guard has confirmed the stop of {{ $labels.receiver }} on
            {{ $labels.stream }}. It may still be running.
        """,
    ),
    Alert(
        name="TLSyncStopOverrun",
        scope=Scope.RECEIVER,
        severity="critical",
        expr="tlsync_stop_overrun == 1 unless tlsync_receiver_repairing == 1",
        summary="A receiver that was told to stop is still committing",
        description="""
            {{ $labels.receiver }} on {{ $labels.stream }} has committed since it was told to stop.
            Stop it by other means.
        """,
    ),
    Alert(
        name="TLSyncBrakeFailed",
        scope=Scope.RECEIVER,
        severity="critical",
        wait="30s",
        expr="tlsync_brakes_failing > 0",
        summary="A brake fails to engage or to release",
        description="""
            A brake of {{ $labels.receiver }} on {{ $labels.stream }} keeps failing. The sidecar
            goes on trying.
        """,
        details=(
            either(
                "max(tlsync_receiver_stopped{})",
                "It fails to engage, so the receiver may still be running.",
                "It fails to release, so the receiver may still be held.",
            ),
        ),
    ),
    Alert(
        name="TLSyncBrakeUnready",
        scope=Scope.RECEIVER,
        severity="warning",
        wait="10m",
        expr="tlsync_brakes_unready > 0",
        summary="A brake would fail if it were needed",
        description="""
            A brake of {{ $labels.receiver }} on {{ $labels.stream }} fails its routine check.
        """,
    ),
    Alert(
        name="TLSyncStopUnmatched",
        comment="""
            `for` outlasts the window: the few stops that arrive just after a repair are normal,
            while a misrouted one is repeated for as long as its gap is open.
        """,
        scope=Scope.SIDECAR,
        severity="warning",
        wait="5m",
        expr="max without (stream, replica) (increase(tlsync_unmatched_stops_total[2m])) > 0",
        summary="A sidecar keeps getting stops that match nothing",
        description="""
            {{ $labels.instance }} is asked to stop a receiver that
            {{ if eq $labels.reason "no_gap" }}has no gap there{{ else }}it does not know{{ end }}.
            The receiver that was meant may still be running.
        """,
    ),
]
