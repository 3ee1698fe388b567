"""The metrics and labels that a PromQL expression names, held against the catalogue."""

import re

from exporter.features.registry import CATALOGUE

TARGET_LABELS = {"job", "instance", "replica"}


def _series():
    # Prometheus and prometheus-client add these.
    yield from dict.fromkeys(
        ["up", "process_cpu_seconds_total", "process_resident_memory_bytes"], ()
    ).items()
    of_alerts = ("alertname", "severity", "action", "stream", "receiver", "check", "merge")
    yield "ALERTS", (*of_alerts, "alertstate")
    yield "ALERTS_FOR_STATE", of_alerts
    # Only a push has the first, and the rules record the others.
    yield "tlsync_next_push_timestamp_seconds", ()
    yield "tlsync:reporting", ()
    yield "tlsync:recent_up", ("stream",)
    yield "tlsync:freshness_objective:ratio", ()
    yield "instance:tlsync_url_info:last", ("url",)
    for operation in ("max", "known", "ratio_5m", "ratio_30m", "ratio_1h", "ratio_6h"):
        yield f"receiver:tlsync_stale:{operation}", ("stream", "receiver")
    for metric in CATALOGUE:
        if metric.kind == "histogram":
            yield f"{metric.name}_bucket", (*metric.labels, "le")
            yield f"{metric.name}_sum", metric.labels
            yield f"{metric.name}_count", metric.labels
        else:
            yield metric.name, metric.labels


LABELS = {name: {*labels, *TARGET_LABELS} for name, labels in _series()}

_STRING = r'"(?:[^"\\]|\\.)*"'
_CLAUSE = r"\b(?:by|without|on|ignoring|group_left|group_right)\s*\(([^)]*)\)"
_SELECTOR = r"(?<![\w$.])(ALERTS\w*|[a-z_][\w:]*)\b(?!\s*\()(?:{([^}]*)})?"
_NEW_LABEL = rf',\s*"(\w+)",\s*{_STRING},\s*"\w*"[,)]'  # By label_replace or label_join.
_KEYWORDS = {"and", "or", "unless", "bool", "offset"}


def selectors(expression):
    """Each metric, with the labels that its selector matches on."""
    bare = re.sub(_CLAUSE, "", re.sub(_STRING, "", expression))
    found = re.findall(_SELECTOR, bare)
    return [(name, _words(matchers)) for name, matchers in found if name not in _KEYWORDS]


def labels_of(expression):
    """Every label that its series can have."""
    made = re.findall(_NEW_LABEL, expression)
    return set(made).union(*(LABELS.get(name, ()) for name, _ in selectors(expression)))


def unknown_names(expression):
    """The metrics and labels in it that the sidecar does not export."""
    unknown = _words(" ".join(re.findall(_CLAUSE, expression))) - labels_of(expression)
    for name, labels in selectors(expression):
        unknown |= labels - LABELS[name] if name in LABELS else {name}
    return unknown


def _words(text):
    return set(re.findall(r"\w+", text))
