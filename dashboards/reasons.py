"""The words for each value of a problem's label `why`, and the alert rules that give most."""

from pathlib import Path

import yaml

from exporter.model.gaps import Cause

_RULES = [
    rule
    for file in sorted(Path(__file__).parents[1].glob("alerts/rules/*.yml"))
    for group in yaml.safe_load(file.read_text())["groups"]
    for rule in group["rules"]
    if "alert" in rule
]
SEVERITIES: dict[str, str] = {rule["alert"]: rule["labels"]["severity"] for rule in _RULES}

_CAUSES = {
    Cause.MISSING: "Changesets never reached the topic",
    Cause.DELETED: "Records were deleted before it committed them",
    Cause.RESET: "The topic was recreated before it had read all",
    Cause.SKIPPED: "Its offset moved over changesets that it lacks",
    Cause.INCONSISTENT: "A changeset's link contradicts the chain",
    Cause.CONFLICT: "The sender uses revisions again, for new data",
}
_CHECKS = {
    "retention_time": "retention.ms is too short for an outage",
    "retention_size": "retention.bytes is too small for an outage",
    "compaction": "The topic is compacted",
    "replication": "A partition has only one replica",
    "min_in_sync": "min.insync.replicas is 1",
    "unclean_election": "Unclean leader election is enabled",
    "auto_creation": "A broker creates topics automatically",
    "log_directories": "A broker keeps its logs in a temporary directory",
    "offset_expiry": "A group's offsets expire too soon",
    "partitions": "One origin's records are on several partitions",
    "message_size": "A record is near max.message.bytes",
    "versions": "Legacy changesets cannot be checked for loss",
    "transactions": "Debezium's transactions cannot be checked",
    "sender_ahead": "The sender has sent more than the topic has",
    "rights": "The sidecar lacks a right in Kafka",
}
WORDS: dict[str, str] = {
    **{rule["alert"]: rule["annotations"]["summary"] for rule in _RULES},
    **{cause.value: words for cause, words in _CAUSES.items()},
    **_CHECKS,
    "stop_enforced": "It is stopped until someone resumes it",
    "stop_not_enforced": "It was told to stop, but may still be running",
    "nothing": "No problem is known",
}
