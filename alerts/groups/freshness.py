"""An objective for the share of time in which each receiver is fresh, and its burn-rate alert."""

from alerts.model import Alert, Record, Scope
from alerts.templates import for_each

INTERVAL = "1m"  # The ratios count minutes, so evaluating them more often would add only cost.

_WINDOW_MINUTES = {"5m": 5, "30m": 30, "1h": 60, "6h": 360}

RULES = [
    Record(
        name="tlsync:freshness_objective:ratio",
        comment="The objective. The alert suits values from 0.95 to 0.999.",
        expr="vector(0.99)",
    ),
    Record(
        name="receiver:tlsync_stale:max",
        comment="""
            0 while the state is `ok`, and 1 in any other, `unknown` included. A receiver that is
            quiet, or `waiting` after a repair, is not measured.
        """,
        expr="""
            max without (replica, state) (
              1 - tlsync_receiver_state{state="ok"}
              unless ignoring (state) tlsync_receiver_state{state="waiting"} == 1
              unless ignoring (state) tlsync_receiver_quiet == 1
            )
        """,
    ),
    *(
        Record(
            name=f"receiver:tlsync_stale:ratio_{window}",
            comment="Not an average, which a new sidecar's first minutes would decide alone.",
            expr=f"clamp_max(sum_over_time(receiver:tlsync_stale:max[{window}:1m]) / {minutes}, 1)",
        )
        for window, minutes in _WINDOW_MINUTES.items()
    ),
    Record(
        name="receiver:tlsync_stale:known",
        comment="Present while it is stale and someone knows: by another page, a stop or a hold.",
        expr="""
            receiver:tlsync_stale:max == 1 and on (job, instance, stream, receiver) (
              ALERTS{alertname=~"TLSync.+", alertname!="TLSyncFreshnessBurn",
                severity="critical", alertstate="firing"}
              or tlsync_receiver_stopped == 1
            )
            or receiver:tlsync_stale:max == 1 and on (job, instance, stream) (
              ALERTS{alertname=~"TLSync(SourceDown|ExporterStale|SocketHalted)",
                alertstate="firing"}
              or tlsync_held == 1
            )
        """,
    ),
    Alert(
        name="TLSyncFreshnessBurn",
        comment="""
            The SRE workbook's two paging conditions: 2% of 30 days' error budget spent in an hour,
            or 5% in six. A window that holds a known incident does not count. An inhibit rule would
            end with that incident's alert, and page for the catching up that follows.
        """,
        scope=Scope.RECEIVER,
        severity="critical",
        wait="2m",
        expr="""
            (
              receiver:tlsync_stale:ratio_1h / scalar(1 - tlsync:freshness_objective:ratio) > 14.4
              and receiver:tlsync_stale:ratio_5m / scalar(1 - tlsync:freshness_objective:ratio)
                > 14.4
              unless last_over_time(receiver:tlsync_stale:known[1h])
              or
              receiver:tlsync_stale:ratio_6h / scalar(1 - tlsync:freshness_objective:ratio) > 6
              and receiver:tlsync_stale:ratio_30m / scalar(1 - tlsync:freshness_objective:ratio) > 6
              unless last_over_time(receiver:tlsync_stale:known[6h])
            )
            and receiver:tlsync_stale:max
        """,
        summary="A receiver is stale too often for its freshness objective",
        description="""
            {{ $labels.receiver }} on {{ $labels.stream }} spends its error budget for freshness
            {{ $value | printf "%.0f" }} times as fast as the objective allows.
        """,
        details=(
            for_each(
                "max by (state) (tlsync_receiver_state{}) == 1",
                "Its state is now `{{ .Labels.state }}`.",
            ),
        ),
    ),
]
