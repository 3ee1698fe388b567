"""A merge's name is in the label `merge`, since Prometheus keeps `job` for itself."""

from alerts.model import Alert, Scope

# Not `for_each`, whose selector does not name the merge.
_LAST_DAY = (
    "{{- range query (printf"
    " `max by (cause) (tlsync_merge_state{job=%q,instance=%q,merge=%q}) == 1`"
    " $labels.job $labels.instance $labels.merge) }}"
    " The status of the last full day is `{{ .Labels.cause }}`.{{ end }}"
)

RULES = [
    Alert(
        name="TLSyncMergeLate",
        comment="`for` leaves time for a run that ended just before its deadline to be reported.",
        scope=Scope.STREAM,
        severity="critical",
        wait="2m",
        expr="tlsync_merge_late == 1",
        summary="A daily merge has missed its deadline",
        description="""
            {{ $labels.merge }} on {{ $labels.stream }} has a day that is past its deadline and not
            merged.
        """,
        details=(_LAST_DAY,),
        command="job why MERGE",
    ),
    Alert(
        name="TLSyncMergeBlocked",
        scope=Scope.STREAM,
        severity="warning",
        wait="15m",
        expr="tlsync_merge_blocked_days > 0",
        summary="One bad day blocks the merges after it",
        description="""
            The days of {{ $labels.merge }} on {{ $labels.stream }} that wait behind an earlier one
            now number {{ $value }}.
        """,
        command="job why MERGE",
    ),
    Alert(
        name="TLSyncMergeUnwatched",
        scope=Scope.STREAM,
        severity="warning",
        wait="1h",
        expr="tlsync_dataworks_up == 0",
        summary="DataWorks cannot be asked about a merge",
        description="""
            DataWorks cannot be asked about {{ $labels.merge }} on {{ $labels.stream }}, so what is
            shown of it may be old.
        """,
        command="job why MERGE",
    ),
]
