"""A sidecar that cannot read its stream finds no gaps, so most of these alerts page."""

from alerts.model import Alert, Record, Scope
from alerts.templates import either

RULES = [
    Record(
        name="tlsync:reporting",
        comment="""
            1 while a process is heard from: by a scrape in a job with "tlsync" in its name, or by
            an OTLP push, for which Prometheus writes no `up`.
        """,
        expr="""
            up{job=~".*tlsync.*"}
            or time() - max by (job, instance, replica) (
              last_over_time(tlsync_next_push_timestamp_seconds[1h])
            ) < bool 30
        """,
    ),
    Record(
        name="tlsync:recent_up",
        comment="""
            The streams that each replica has exported lately. The rules of every file bridge a
            failover with it: while a replica has just stopped exporting a stream, an alert about
            that stream reads itself from ALERTS, so it neither resolves nor restarts its `for`.
            That ends once another has read the stream for 5 s, or frequent failovers would keep it
            on. Each rule compares it with tlsync_up itself, as a recorded result would come too
            late.
        """,
        expr="""
            tlsync_up{replica!=""}
            or last_over_time(tlsync_up{replica!=""}[30s])
            unless on (job, instance, stream) (tlsync_up == 1 and tlsync_up offset 5s == 1)
        """,
    ),
    Record(
        name="instance:tlsync_url_info:last",
        comment="""
            For the alerts' commands and links. It keeps its own last value for as long as the
            sidecar is expected, so that an alert about one that is down still has its URL.
        """,
        expr="""
            group by (job, instance, url) (tlsync_url_info)
            or on (job, instance) (
              instance:tlsync_url_info:last and on (job, instance) tlsync:reporting
            )
        """,
    ),
    Alert(
        name="TLSyncExporterDown",
        scope=Scope.SIDECAR,
        severity="critical",
        wait="2m",
        expr="max without (replica) (tlsync:reporting) == 0",
        summary="A sidecar does not answer",
        description="""
            Prometheus gets no metrics from {{ $labels.instance }}, so a gap on its streams would
            page no one. If the command gets an answer, Prometheus's Targets page or the collector's
            log has the error. If not, read the end of the sidecar's log, and start it again with
            the same state. The links work only while the sidecar runs; `tlsync init DIR` writes the
            runbook to DIR/docs.
        """,
    ),
    Alert(
        name="TLSyncNoLeader",
        scope=Scope.SIDECAR,
        severity="critical",
        wait="1m",
        expr="""
            max without (replica) (
              tlsync_leader{replica!=""} and on (job, instance, replica) tlsync:reporting == 1
            ) == 0
        """,
        summary="No replica of a sidecar leads",
        description="""
            No replica of {{ $labels.instance }} holds the lock in its database. Nothing is saved,
            resumed or repaired, and a gap may go unnoticed. Do not restart them: bring the database
            back.
        """,
    ),
    Alert(
        name="TLSyncNoStandby",
        comment="Looks for a working standby, since a replica that is gone has no `up` to be 0.",
        scope=Scope.SIDECAR,
        severity="warning",
        wait="5m",
        expr="""
            max without (replica) (
              tlsync_leader{replica!=""} == 1 and on (job, instance, replica) tlsync:reporting == 1
            )
            unless on (job, instance) (
              tlsync_leader == 0
              and on (job, instance, replica) tlsync:reporting == 1
              unless on (job, instance, replica) tlsync_state_saved == 0
            )
        """,
        summary="A sidecar's leader has no standby",
        description="""
            One replica of {{ $labels.instance }} leads, and no other could take over from it.
        """,
    ),
    Alert(
        name="TLSyncExporterGone",
        comment="Matched by job and stream, since a sidecar may come back under another address.",
        scope=Scope.UNWATCHED_STREAM,
        severity="critical",
        wait="5m",
        expr="""
            group by (job, stream) (
              last_over_time(tlsync_up[1h])
              unless on (job, instance) max by (job, instance) (tlsync:reporting) == 0
              unless on (job, instance) max by (job, instance) (tlsync_leader{replica!=""}) == 0
            )
            unless on (job, stream) tlsync_up
            unless on (job, stream) last_over_time(tlsync_discovered[1h]) == 1
        """,
        summary="A stream is no longer watched",
        description="""
            No sidecar of the job {{ $labels.job }} reports {{ $labels.stream }} any more. Look at
            the latest deployment, and bring back the sidecar or the stream's configuration. This
            alert ends an hour after the last report, whether or not one is back. The links work
            only while the sidecar runs; `tlsync init DIR` writes the runbook to DIR/docs.
        """,
    ),
    Alert(
        name="TLSyncNoExporter",
        scope=Scope.NO_SIDECAR,
        severity="critical",
        wait="5m",
        expr="absent(tlsync:reporting)",
        summary="Prometheus knows of no sidecar",
        description="""
            No job with "tlsync" in its name has a target, and no sidecar pushes, so no stream is
            watched. Open Prometheus's Targets page. Bring the sidecars back, or put "tlsync" in the
            name of their job. The links work only while the sidecar runs; `tlsync init DIR` writes
            the runbook to DIR/docs.
        """,
    ),
    Alert(
        name="TLSyncExporterStale",
        comment="""
            The age is that at the sample's time, or a sidecar that stops pushing would page twice.
        """,
        scope=Scope.STREAM,
        severity="critical",
        wait="1m",
        expr="""
            timestamp(tlsync_last_poll_timestamp_seconds) - tlsync_last_poll_timestamp_seconds > 120
            and tlsync_up == 1
        """,
        summary="A sidecar answers with old data",
        description="""
            {{ $labels.instance }} last read the offsets of {{ $labels.stream }}
            {{ $value | humanizeDuration }} ago.
        """,
    ),
    Alert(
        name="TLSyncExporterBehind",
        comment="Fires when the sidecar is far behind, or is behind and not moving.",
        scope=Scope.STREAM,
        severity="warning",
        wait="10m",
        expr="""
            tlsync_tail_lag > 10000
            or tlsync_tail_lag > 0
            unless ignoring (partition) changes(tlsync_received_offset[5m]) > 0
        """,
        summary="A sidecar is not keeping up with its stream",
        description="""
            {{ $labels.instance }} has {{ $value | printf "%.0f" }} offsets of {{ $labels.stream }}
            yet to read, so it will find a gap late.
        """,
    ),
    Alert(
        name="TLSyncStateNotSaved",
        comment="""
            A replica that does not lead is left to TLSyncNoLeader and TLSyncNoStandby. Over OTLP, a
            0 from its time as a standby, or from before it stopped pushing, stays in view for a
            while.
        """,
        scope=Scope.SIDECAR,
        severity="critical",
        wait="1m",
        expr="""
            min without (stream, replica) (
              tlsync_state_saved == 0
              unless on (job, instance, replica) tlsync_state_saved == 1
              unless on (job, instance, replica) tlsync_leader{replica!=""} == 0
              unless on (job, instance, replica) tlsync:reporting == 0
            )
        """,
        summary="A sidecar cannot save its state",
        description="""
            {{ $labels.instance }} cannot save its state. Do not restart it: it would forget new
            gaps and stops.
        """,
    ),
    Alert(
        name="TLSyncReloadFailed",
        comment="It keeps `replica`, as each replica reads its own configuration.",
        scope=Scope.SIDECAR,
        severity="warning",
        wait="5m",
        expr="min without (stream) (tlsync_config_reload_successful) == 0",
        summary="A sidecar refused its new configuration",
        description="""
            {{ $labels.instance }}{{ with $labels.replica }} (replica {{ . }}){{ end }} runs on with
            its old configuration, and may not start again.
        """,
    ),
    Alert(
        name="TLSyncDiscoveryFailing",
        scope=Scope.SIDECAR,
        severity="warning",
        wait="10m",
        expr="""
            max without (stream, replica, alertname, alertstate, severity) (
              tlsync_discovery_up == 0
              or ALERTS{alertname="TLSyncDiscoveryFailing"} and on (job, instance) tlsync:recent_up
              unless on (job, instance) tlsync_discovery_up
            )
        """,
        summary="A sidecar cannot discover topics and groups",
        description="{{ $labels.instance }} watches only what it had found before.",
    ),
    Alert(
        name="TLSyncSourceDown",
        scope=Scope.STREAM,
        severity="critical",
        wait="2m",
        expr="tlsync_up == 0",
        summary="A sidecar cannot read its stream",
        description="{{ $labels.instance }} cannot read {{ $labels.stream }}.",
        details=(
            either(
                "max(tlsync_source_refused{})",
                "The source refuses it: check its credentials and rights.",
                "The source does not answer, or lacks the topic.",
            ),
        ),
    ),
    Alert(
        name="TLSyncSourceFlapping",
        scope=Scope.STREAM,
        severity="warning",
        expr="increase(tlsync_reconnects_total[15m]) >= 5",
        summary="A sidecar keeps losing its source",
        description="""
            {{ $labels.instance }} has reconnected to {{ $labels.stream }} about
            {{ $value | printf "%.0f" }} times in 15 minutes.
        """,
    ),
]
