"""Changesets that are lost, or may be."""

import textwrap

from alerts.model import Alert, Scope
from alerts.templates import either, for_each, in_words, query

_CAUSE_WORDS = {
    "missing": "the sender's changesets never reached the topic",
    "deleted": "Kafka deleted or truncated records that the receiver had not committed",
    "reset": "the topic was recreated while records waited for the receiver",
    "skipped": "the group's offset moved over changesets that the receiver never applied",
    "inconsistent": "a changeset's link contradicts the revisions before it",
    "conflict": "the sender uses revisions again for new data, as after a restore",
}
_CAUSES = for_each(
    "sort(floor(min by (cause) (tlsync_gap_opened_timestamp_seconds{})))",
    f"The cause is {in_words('.Labels.cause', _CAUSE_WORDS)}."
    " It was found at {{ .Value | humanizeTimestamp }}.",
)
_VAULT = either(
    "min(tlsync_gap_in_vault{})",
    "The vault holds all that is needed.",
    "The vault does not hold all that is needed.",
)
# A sample is a float, whose digits are exact only below 2^53.
_REVISIONS = (
    "{{- $after := " + query("tlsync_gap_after_revision{} < 2^53") + " }}"
    " {{- $through := " + query("tlsync_gap_through_revision{} < 2^53") + " }}"
    ' {{- if and $after $through }} from origin {{ $after | first | label "origin" }},'
    " {{- if lt ($after | first | value) 0.0 }} from its first revision"
    ' {{- else }} after revision {{ $after | first | value | printf "%.0f" }}{{ end }}'
    ' through {{ $through | first | value | printf "%.0f" }}.'
    " {{- else }} whose revisions the metrics cannot give.{{ end }}"
    ' {{- if gt $value 1.0 }} There are {{ $value | printf "%.0f" }} open gaps in all.{{ end }}'
)


def _also_while_sidecar_is_down(name: str, expr: str) -> str:
    """A crash of the sidecar repairs nothing, so it must not resolve the page for a loss."""
    is_down = "max by (job, instance) (up) == 0"
    own = f'ALERTS{{alertname="{name}"}} and on (job, instance) {is_down}'
    return f"{textwrap.dedent(expr).strip()}\nor {own}"


RULES = [
    Alert(
        name="TLSyncGap",
        comment="""
            No `for`: the sidecar has confirmed the gap, and each second lets more changesets pass.
            Revisions stay out of the labels, or a gap that widens would be a new alert. A hold ends
            the alert, so that Alertmanager sends it again when the hold is over. An automatic
            repair stops the receiver itself, and lets the alert fire if it needs a person.
        """,
        scope=Scope.RECEIVER,
        severity="critical",
        action="stop-receiver",
        expr=_also_while_sidecar_is_down(
            "TLSyncGap",
            """
            tlsync_gaps_open > 0 unless ignoring (receiver) tlsync_held == 1
            unless tlsync_receiver_quiet == 1 unless tlsync_receiver_repairing == 1
            """,
        ),
        summary="Changesets were lost on their way to a receiver",
        description="{{ $labels.receiver }} on {{ $labels.stream }} has a gap",
        details=(_REVISIONS, _CAUSES, _VAULT),
        command="recover STREAM RECEIVER",
    ),
    Alert(
        name="TLSyncGapHeld",
        scope=Scope.RECEIVER,
        severity="warning",
        expr="""
            tlsync_gaps_open > 0 and ignoring (receiver) tlsync_held == 1
            unless tlsync_receiver_quiet == 1
        """,
        summary="A gap is open during a hold",
        description="""
            {{ $labels.receiver }} on {{ $labels.stream }} has a gap, and will be told to stop if it
            is still open when the hold ends.
        """,
        details=(_CAUSES, _VAULT),
        command="recover STREAM RECEIVER",
    ),
    Alert(
        name="TLSyncGapPassed",
        scope=Scope.RECEIVER,
        severity="critical",
        expr=_also_while_sidecar_is_down(
            "TLSyncGapPassed",
            """
            tlsync_gaps_passed > 0
            unless tlsync_receiver_quiet == 1 unless tlsync_receiver_repairing == 1
            """,
        ),
        summary="A receiver went on without the lost changesets",
        description="""
            {{ $labels.receiver }} on {{ $labels.stream }} has gone past a gap, so its copy is
            wrong. Unless it is idempotent, sending again is not enough to repair it.
        """,
        details=(_CAUSES,),
        command="recover STREAM RECEIVER",
    ),
    Alert(
        name="TLSyncBlindSpot",
        scope=Scope.STREAM,
        severity="warning",
        wait="5m",
        expr="tlsync_blind_spots_open > 0",
        summary="Part of a stream could not be checked",
        description="""
            The sidecar cannot tell whether a part of {{ $labels.stream }} reached its receivers.
            Nothing is stopped.
        """,
    ),
]
