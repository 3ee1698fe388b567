"""All that needs attention: the alerts that fire, and what the metrics show without the rules.

A problem has the name of its alert whether or not that fires, so the two are one line, and the
name is that of the runbook's section.
"""

from dashboards import states
from dashboards.commands import with_command
from dashboards.queries import RECEIVER, SIDECAR, STREAM, Selectors, joined, labelled, max_by, urls
from dashboards.reasons import SEVERITIES

LOSS, CRITICAL, WARNING, RISK, NONE = range(1, 6)  # The label `level`, by which the lines sort.
BLANK = "-"  # For a missing label, as Grafana has no field for a label that no line has.
LABELS = "level, where, why, command, alertname, page, job, stream, receiver, url, manual, anchor"

_ALERT = "job, instance, stream, receiver, merge, check, alertname"


def listing(m: Selectors) -> str:
    """A series with LABELS for each problem. Its value is when it began, in ms, or else NaN."""
    others = f"{_firing(m)}\nor {_as_alerts(_conditions(m))}"
    # ALERTS_FOR_STATE has pending alerts too, and its value is when the condition first held.
    began = f"{_alerts(m, 'ALERTS_FOR_STATE')} and on ({_ALERT}) ({others})"
    every = (
        f"{_gaps_and_stops(m)}\nor on ({RECEIVER}, alertname) "
        f"({began}\nor on ({_ALERT}) ({others}) * NaN)"
    )
    linked = f"({every}) * on ({SIDECAR}) group_left (url) {urls(m)}\nor ignoring (url) ({every})"
    lines = _with_first(_with_where(linked), "why", "cause", "check", "alertname")
    # Of several sidecars that have one problem, the first to see it is named.
    lines = f"bottomk by (job, where, alertname, severity, why) (1, {lines}) * 1000"
    lines = labelled(with_command(_with_level(lines)), "page", "Open", "url", ".+")
    lines = _with_runbook(m, lines)

    nothing = labelled(f"0 * group({m('up')})", "why", "nothing")
    lines = f"{lines}\nor on () {labelled(nothing, 'level', str(NONE))}"
    for label in LABELS.split(", "):
        lines = labelled(lines, label, BLANK, label, "")
    return max_by(lines, LABELS)


def firing_count(m: Selectors) -> str:
    """Has no value where the rules are not loaded, since 0 would then mean nothing."""
    alerts = f"group by (job, where, check, alertname, severity) ({_with_where(_firing(m))})"
    return f"count({alerts}) or 0 * group(tlsync:reporting)"


def worst_state(m: Selectors) -> str:
    """The worst of the receivers' states, the sidecars' states and the problems' severities."""
    conditions = _conditions(m)
    risks = conditions.pop("TLSyncLossRisk")

    def of_severity(severity: str) -> str:
        own = [each for name, each in conditions.items() if SEVERITIES[name] == severity]
        firing = _firing(m, f'severity="{severity}"', 'alertname!="TLSyncLossRisk"')
        return "\nor ".join([firing, *own])

    found = {
        "unwatched": conditions["TLSyncExporterDown"],
        "critical": of_severity("critical"),
        "warning": of_severity("warning"),
        "risk": risks + " or " + _firing(m, 'alertname="TLSyncLossRisk"'),
    }
    # All four have the same labels, so `or` keeps the first that has a value.
    ranks = [states.ranked(state, f"group({each})") for state, each in found.items()]
    return max_by("\nor ".join([states.receiver_states(m), *ranks]))


def _conditions(m: Selectors) -> dict[str, str]:
    """What the metrics show at once. The rules wait, or may not be loaded."""

    def receivers(state: str) -> str:
        in_state = m("receiver_state", f'state="{state}"')
        return f"{in_state} == 1 unless ignoring (state) {m('receiver_quiet')} == 1"

    def recent(counter: str) -> str:
        return f"increase({m(counter)}[15m]) > 0"

    down = f"{max_by(states.reporting(m), SIDECAR)} == 0"
    replicas = 'replica!=""'
    gone = (
        f"last_over_time({m('up')}[1h]) unless on ({STREAM}) {m('up')}"
        f" unless last_over_time({m('discovered')}[1h]) == 1 unless on ({SIDECAR}) {down}"
    )
    return {
        "TLSyncGapPassed": f"{m('gaps_passed')} > 0",
        "TLSyncBlindSpot": f"{m('blind_spots_open')} > 0",
        "TLSyncBrakeFailed": f"{m('brakes_failing')} > 0",
        "TLSyncStalled": receivers("stalled"),
        "TLSyncAbsent": receivers("absent"),
        "TLSyncLagging": receivers("lagging"),
        "TLSyncUnknown": receivers("unknown"),
        "TLSyncDeadLetters": " or ".join(
            map(recent, ["dead_letters_total", "receiver_dead_letters_total"])
        ),
        "TLSyncReceiverDisconnected": f"{m('receiver_socket_connected')} == 0",
        "TLSyncSenderStalled": f"{m('sender_stalled')} == 1",
        "TLSyncMergeLate": f"{m('merge_late')} == 1",
        "TLSyncLossRisk": f"{m('doctor_risk')} == 1",
        "TLSyncSourceDown": f"{m('up')} == 0",
        "TLSyncNoLeader": f"{states.has_leader(m, replicas)} == 0",
        "TLSyncExporterDown": down,
        "TLSyncExporterGone": max_by(gone, STREAM),
    }


def _gaps_and_stops(m: Selectors) -> str:
    """The problems of which the sidecar itself says why, and since when."""
    is_stopped = f"{m('receiver_stopped')} == 1"
    gaps = f"{m('gap_opened_timestamp_seconds')} and ignoring (cause) {m('gaps_open')} > 0"
    # The repair is for the sidecar that holds the stop, not for one that only observes.
    gaps = f"{gaps} and ignoring (cause) {is_stopped} or on ({RECEIVER}, cause) {gaps}"

    stops = f"{m('stop_timestamp_seconds')} and {is_stopped}"
    enforced = f"on ({RECEIVER}) {states.stop_enforced(m)} == 1"
    stops = " or ".join(
        [
            labelled(f"{stops} and {enforced}", "cause", "stop_enforced"),
            labelled(f"{stops} unless {enforced}", "cause", "stop_not_enforced"),
        ]
    )
    return _as_alerts({"TLSyncGap": gaps, "TLSyncStopped": stops})


def _firing(m: Selectors, *matchers: str) -> str:
    return _alerts(m, "ALERTS", 'alertstate="firing"', *matchers)


def _alerts(m: Selectors, name: str, *matchers: str) -> str:
    """Those of the chosen streams. A variable does not hide an alert that lacks its label."""

    def select(*own: str) -> str:
        always = ('alertname=~"TLSync.+"', 'instance=~"$instance|"', 'receiver=~"$receiver|"')
        return f"{name}{{{','.join([*always, *own, *matchers])}}}"

    if m.one_stream:
        of_sidecars = m.watching(select('stream=""'))
        alerts = f"{select(m.matcher('job'), m.matcher('stream'))} or {of_sidecars}"
    else:
        alerts = select('job=~"$job|"', 'stream=~"$stream|"')
    return f"min by ({_ALERT}, severity) ({alerts})"


def _as_alerts(conditions: dict[str, str]) -> str:
    """Give each condition the name and the severity of its alert."""
    series = "\nor ".join(labelled(each, "alertname", name) for name, each in conditions.items())
    series = labelled(f"min by ({_ALERT}, cause) ({series})", "severity", "warning")
    critical = [name for name in conditions if SEVERITIES[name] == "critical"]
    return labelled(series, "severity", "critical", "alertname", "|".join(critical))


def _with_where(series: str) -> str:
    """Add `name`, the receiver or the merge, and `where`: "STREAM / NAME", or else the sidecar."""
    series = joined(series, "name", "", "receiver", "merge")
    series = joined(series, "where", " / ", "stream", "name")
    series = labelled(series, "where", "$1", "where", "(.*) / ")
    return _with_first(series, "where", "where", "instance")


def _with_first(series: str, label: str, *sources: str) -> str:
    """Set a label to the first of `sources` that a series has."""
    return labelled(joined(series, label, "\t", *sources), label, "$1", label, "\t*([^\t]*).*")


def _with_runbook(m: Selectors, series: str) -> str:
    """Add `anchor`, and `manual`: the sidecar's own address, or another's if it is down or gone."""
    live = f"topk(1, {max_by(m.process('tlsync_url_info'), 'url')})"
    series = (
        f"{series} * on () group_left (live) ({joined(live, 'live', '', 'url')} or on () vector(1))"
    )
    series = joined(joined(series, "manual", "", "url"), "spare", "\t", "alertname", "live")
    series = labelled(series, "manual", "$1", "spare", "TLSyncExporter(?:Down|Gone)\t(.+)")
    return joined(series, "anchor", "", "alertname")


def _with_level(series: str) -> str:
    series = labelled(series, "level", str(WARNING))
    series = labelled(series, "level", str(CRITICAL), "severity", "critical")
    series = labelled(series, "level", str(LOSS), "alertname", "TLSyncGap.*")
    return labelled(series, "level", str(RISK), "alertname", "TLSyncLossRisk")
