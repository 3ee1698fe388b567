"""The checks. A function's name is its check's public name.

A check returns a Risk, a sentence on why all is well, or None if it does not apply.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection
from math import ceil, inf
from posixpath import basename, normpath
from shlex import join
from statistics import fmean

from exporter.features.doctor.fixes import REPLICAS, grant, replicate, set_on_broker, set_on_topic
from exporter.features.doctor.headroom import RECORD_OVERHEAD
from exporter.features.doctor.model import (
    HEADROOM,
    CannotCheck,
    Risk,
    Settings,
    StreamFacts,
    format_size,
    require,
    require_setting,
    requirement_text,
    sufficient_text,
)
from exporter.features.doctor.views import CheckReport, CheckResult, Verdict
from exporter.formats import FORMATS
from exporter.formats.debezium import why_uncountable
from exporter.model.events import ANY_ORIGIN
from exporter.status.wording import counted, duration, listed
from tlsync import NOTHING

PERSISTENT_DIR = "/var/lib/kafka"
MAX_OFFSET_RETENTION = 30 * 86400  # The most to ask for, however long records are kept.
SIZE_WARNING_RATIO = 0.8  # A record above this share of max.message.bytes is a risk.

_OFFSET_RETENTION = "offsets.retention.minutes"
_TEMPORARY = re.compile(
    r"(/private)?(/tmp|/var/tmp|/var/folders|/dev/shm|/run(?!/media)|/var/run)/"
    r"|[a-z]:(/.*)?/te?mp/",
    re.IGNORECASE,
)
_ABSOLUTE = re.compile(r"/|[a-zA-Z]:")


def retention_time(facts: StreamFacts) -> Risk | str:
    kept = facts.retention.seconds
    if kept is None:
        return "No record is deleted for its age."
    seen = f"Records are kept for {duration(kept)}"
    if kept >= facts.required_seconds:
        return sufficient_text(facts, seen)
    hours = ceil(HEADROOM * facts.required_seconds / 3600)
    return Risk(
        f"{seen}, too short for {requirement_text(facts)}."
        " Kafka deletes them whether or not they were read.",
        f"Keep them for {duration(hours * 3600)}, if the disks have room.",
        [set_on_topic(facts, "retention.ms", hours * 3_600_000)],
    )


def retention_size(facts: StreamFacts) -> Risk | str:
    limit = facts.retention.bytes
    if limit is None:
        return "No record is deleted for the topic's size."
    seen = f"Each partition keeps {format_size(limit)}"
    records, inflow = facts.records, require(facts.topic.inflow)
    if not records or not inflow:
        raise CannotCheck(f"{seen}, and too little has come lately to tell how long that lasts.")
    rate = inflow * (fmean(record.size for record in records) + RECORD_OVERHEAD)
    seen += f", which the busiest fills in about {duration(limit / rate)}"
    if limit / rate >= facts.required_seconds:
        return sufficient_text(facts, seen)
    wanted = ceil(HEADROOM * facts.required_seconds * rate / 2**20) * 2**20
    return Risk(
        f"{seen}: too soon for {requirement_text(facts)}."
        " Kafka then deletes the oldest records, read or not.",
        f"Keep {format_size(wanted)} of each partition, if the disks have room.",
        [set_on_topic(facts, "retention.bytes", wanted)],
    )


def compaction(facts: StreamFacts) -> Risk | str | None:
    if not (facts.stream.chained or facts.stream.transaction_topic):
        return None
    if "compact" not in facts.setting("cleanup.policy"):
        return "The topic is not compacted."
    if not facts.stream.chained:
        return _compaction_of_rows(facts)
    effect = "Kafka drops a changeset when a later one has its key, and refuses one with no key"
    if FORMATS[facts.stream.format].has_one_key:
        effect = "All changesets have the same key, so Kafka keeps only the last, read or not"
    return Risk(
        f"The topic is compacted. {effect}, but a receiver needs every link of the chain.",
        "Turn compaction off. Records older than retention.ms will then be deleted.",
        [set_on_topic(facts, "cleanup.policy", "delete")],
    )


def _compaction_of_rows(facts: StreamFacts) -> Risk | str:
    key = "min.compaction.lag.ms"
    if (lag := int(facts.setting(key)) / 1000) >= facts.outage:
        return f"Compaction spares the rows of the last {duration(lag)}."
    return Risk(
        "The topic is compacted. Rows that Kafka drops before the sidecar has read them cannot be"
        " told from lost ones, so their transactions go unchecked.",
        f"Spare them for {duration(facts.outage)}, so that the sidecar may be down that long.",
        [set_on_topic(facts, key, ceil(facts.outage * 1000))],
    )


def transactions(facts: StreamFacts) -> Risk | str | None:
    row, topic = facts.traffic.latest_row, facts.stream.transaction_topic
    if not FORMATS[facts.stream.format].counts_transactions or not (row or topic):
        return None
    if row is None:
        raise CannotCheck("No recent record is a streamed row, to show its transaction.")
    unseen = "A row that never reaches Kafka goes unnoticed."
    if why := why_uncountable(row):
        if row.is_flattened and not topic:  # No setting of the sidecar's could help.
            return None
        return Risk(f"{unseen} {why.reason}", why.remedy)
    if row.transaction is None:
        return None
    if topic is None:
        return Risk(
            f"{unseen} The rows name their transactions, whose counts the sidecar does not read.",
            f"Set debezium.transaction_topic, by default {row.source or 'PREFIX'}.transaction.",
        )
    return f"The rows name their transactions, which are checked against {topic}."


def replication(facts: StreamFacts) -> Risk | str:
    replicas = require(facts.topic.replicas)
    unreplicated = {partition: own for partition, own in replicas.items() if len(own) < 2}
    if not unreplicated:
        return f"Every partition has at least {min(map(len, replicas.values()))} replicas."
    brokers = list(require(facts.brokers))
    remedy = f"Keep {REPLICAS} replicas."
    if (missing := REPLICAS - len(brokers)) > 0:
        remedy += f" First add {counted(missing, 'broker')}, with ids from {max(brokers) + 1} up."
    return Risk(
        f"There is only one copy of {counted(len(unreplicated), 'partition')}."
        " One disk that fails takes every queued record with it.",
        remedy,
        replicate(facts, unreplicated, brokers),
    )


def min_in_sync(facts: StreamFacts) -> Risk | str:
    least = int(facts.setting("min.insync.replicas"))
    if least >= 2:
        return f"A write with acks=all needs {least} replicas."
    remedy = "Ask for two, and have the sender use acks=all."
    if min(map(len, require(facts.topic.replicas).values())) < REPLICAS:
        remedy += f" Keep {REPLICAS} replicas first, or writes may be refused."
    return Risk(
        "min.insync.replicas is 1. Kafka may acknowledge a record that one broker alone has,"
        " and the sender will not send it again when that broker is lost.",
        remedy,
        [set_on_topic(facts, "min.insync.replicas", 2)],
    )


def unclean_election(facts: StreamFacts) -> Risk | str:
    key = "unclean.leader.election.enable"
    if facts.setting(key).lower() != "true":
        return "Only a replica that is in sync can become leader."
    return Risk(
        "A replica that is behind may become leader. The records that it lacks are then truncated"
        " from the log, though they were acknowledged.",
        "Turn unclean elections off.",
        [set_on_topic(facts, key, "false")],
    )


def rights(facts: StreamFacts) -> Risk | str:
    topic, receivers = facts.stream.topic, facts.traffic.receivers
    on_topic = require(facts.topic.missing_acls)
    missing = {("topic", topic): on_topic} if on_topic else {}
    refused = [each.group for each in receivers if each.problem and not each.problem.retryable]
    missing |= {("group", group): ["Describe"] for group in refused}
    if missing:
        what = [f"{listed(own)} on the {kind} {name}" for (kind, name), own in missing.items()]
        return Risk(
            f"The sidecar lacks {'; '.join(what)}. It cannot warn of a loss that it cannot see.",
            "Grant them." if "sasl.username" in facts.kafka else "Grant them to its principal.",
            [grant(facts, *resource, own) for resource, own in missing.items()],
        )
    for each in receivers:
        if each.problem:
            raise CannotCheck(f"The group {each.group} was not read. {each.problem.message}")
    return "The sidecar may read the topic, its settings and the groups' commits."


def auto_creation(facts: StreamFacts) -> Risk | str:
    key = "auto.create.topics.enable"
    faulty = facts.faulty_brokers(lambda settings: require_setting(settings, key).lower() == "true")
    if not faulty:
        return "No broker creates topics by itself."
    return Risk(
        f"Topics are created on first use, by {_broker_names(faulty)}. A topic that was deleted or"
        " misspelled appears empty and with default settings, and the sender sees no error.",
        "Turn that off on each, and restart it.",
        [set_on_broker(key, "false")],
    )


def log_directories(facts: StreamFacts) -> Risk | str:
    faulty = facts.faulty_brokers(_temporary_folders)
    if not faulty:
        return "No log directory is under a temporary folder."
    first, settings = min(faulty), require(require(facts.brokers)[min(faulty)])
    moved = {old: f"{PERSISTENT_DIR}/{n}-{basename(old)}" for n, old in enumerate(faulty[first], 1)}
    commands = [join(["mkdir", "-p", PERSISTENT_DIR])]
    commands += [join(["mv", *move]) for move in moved.items()]
    for key, folders in _folders(settings).items():
        if moved.keys() & folders:
            commands.append(set_on_broker(key, ",".join(moved.get(f, f) for f in folders)))
    return Risk(
        f"The logs of {_broker_names(faulty)} are in a temporary folder ({listed(list(moved))})."
        " A reboot or a routine clean-up deletes every topic and commit there.",
        f"Stop broker {first}, move its logs to a persistent disk, and start it."
        + (" Then do likewise for the others." if len(faulty) > 1 else ""),
        commands,
    )


def offset_expiry(facts: StreamFacts) -> Risk | str | None:
    receivers = facts.traffic.receivers
    if not receivers:
        return None
    empty = [each.group for each in receivers if each.has_commits and each.members == 0]
    # An empty group's commits are already expiring, and should be kept as long as its records.
    wanted = facts.required_seconds
    if empty:
        wanted = max(wanted, min(facts.retention.seconds or inf, MAX_OFFSET_RETENTION))
    faulty = facts.faulty_brokers(lambda settings: _offset_retention(settings) < wanted)
    brokers = require(facts.brokers)
    kept = min(_offset_retention(require(brokers[each])) for each in faulty or brokers)
    if not faulty:
        return sufficient_text(facts, f"An empty group's commits are kept for {duration(kept)}")
    reason = f"too soon for {requirement_text(facts)}"
    if kept >= facts.required_seconds:
        reason = f"before its records go, and {listed(empty)} has none now"
    return Risk(
        f"A group's commits expire {duration(kept)} after its last member leaves: {reason}."
        " Its receiver then starts where auto.offset.reset says, which by default skips its queue.",
        f"Keep commits for longer on {_broker_names(faulty)}, and restart each.",
        [set_on_broker(_OFFSET_RETENTION, ceil(HEADROOM * wanted / 60))],
    )


def _offset_retention(settings: Settings) -> int:
    return 60 * int(require_setting(settings, _OFFSET_RETENTION))


def _broker_names(brokers: Collection[int]) -> str:
    noun = "brokers" if len(brokers) > 1 else "broker"
    return f"{noun} {listed([str(broker) for broker in brokers])}"


def _folders(settings: Settings) -> dict[str, list[str]]:
    values = {"log.dirs": settings.get("log.dirs") or require_setting(settings, "log.dir")}
    if metadata := settings.get("metadata.log.dir"):
        values["metadata.log.dir"] = metadata
    return {
        key: [normpath(each.strip().replace("\\", "/")) for each in value.split(",")]
        for key, value in values.items()
    }


def _temporary_folders(settings: Settings) -> list[str]:
    folders = dict.fromkeys(each for own in _folders(settings).values() for each in own)
    temporary = [each for each in folders if _TEMPORARY.match(f"{each}/")]
    relative = [each for each in folders if not _ABSOLUTE.match(each)]
    if relative and not temporary:
        raise CannotCheck(f"The log directory {relative[0]} is relative, so it may be anywhere.")
    return temporary


def partitions(facts: StreamFacts) -> Risk | str | None:
    if not facts.stream.chained:
        return None
    count = len(require(facts.topic.replicas))
    if count == 1:
        return "The topic has one partition."
    has_one_key = FORMATS[facts.stream.format].has_one_key
    partitions_of = defaultdict(set)
    for partition, changeset in facts.changesets:
        partitions_of[changeset.origin].add(partition)
    if spread := sorted(origin for origin, own in partitions_of.items() if len(own) > 1):
        seen = f"The chain of origin {listed(spread)} lies on several partitions."
        effect = "Changesets then arrive out of order, and a receiver jams or skips the late ones."
        if not has_one_key:
            return Risk(f"{seen} {effect}", "Have the sender use the origin as each record's key.")
        return Risk(
            f"{seen} All changesets have the same key, so partitions were probably added, which"
            " moves that key. A receiver that is behind may read the new partition first, and jam.",
            "Add no more partitions. A receiver that has read the old partition to its end is safe,"
            " and the risk ends once retention has emptied that partition.",
        )
    if has_one_key:
        return (
            f"All changesets have the same key, so they go to one of the {count} partitions."
            " Adding partitions may move them to another, out of order."
        )
    if not partitions_of:
        raise CannotCheck(
            f"The topic has {count} partitions, and no record shows how they are used."
        )
    return "Each origin's recent changesets are on one partition."


def message_size(facts: StreamFacts) -> Risk | str:
    limit = int(facts.setting("max.message.bytes"))
    largest = max([facts.traffic.largest, *(record.size for record in facts.records)])
    if not largest and not facts.records:
        return f"The limit is {format_size(limit)}, and the topic holds no record."
    seen = f"The largest record seen has {format_size(largest)},"
    seen += f" and the limit is {format_size(limit)}."
    if largest < SIZE_WARNING_RATIO * limit:
        return seen
    wanted = min(HEADROOM * max(limit, largest), 2**31 - 1)
    return Risk(
        f"{seen} Kafka refuses one that is larger. It reaches no receiver, and a sender that"
        " keeps trying it sends nothing that follows.",
        "Raise the limit, and the sender's max.request.size with it.",
        [set_on_topic(facts, "max.message.bytes", wanted)],
    )


def versions(facts: StreamFacts) -> Risk | str | None:
    if not facts.stream.chained:
        return None
    changesets = [changeset for _, changeset in facts.changesets]
    legacy = [each.origin for each in changesets if each.previous is None]
    if not legacy:
        return "No recent changeset lacks its link." if changesets else "The topic holds no record."
    reason = (
        f"Origin {listed(sorted(set(legacy)))} sent {counted(len(legacy), 'legacy changeset')}"
        f" among the last {len(changesets):,}. They name no previous revision, so no one notices"
        " when one is lost."
    )
    format = FORMATS[facts.stream.format]
    if format.mixed_versions_warning and len(legacy) < len(changesets):
        reason += f" {format.mixed_versions_warning}"
    return Risk(reason, format.legacy_advice)


_ONCE_IDLE = " Change nothing until the query gives two equal values: its round has then ended."


def sender_ahead(facts: StreamFacts) -> Risk | str | None:
    traffic = facts.traffic
    if traffic.sent is None:
        return None
    sent, arrived = require(traffic.sent), traffic.arrived
    require(traffic.recent)  # If the records could not be read, `arrived` may be stale.
    if not sent:
        raise CannotCheck("The sender's database names no revision that it has sent.")
    if ANY_ORIGIN in sent and len(arrived) > 1:
        raise CannotCheck("The topic has several origins. Name the sender's in sender.origin.")
    sql = FORMATS[facts.stream.format].sender_sql(facts.sender_dialect)
    unseen = None
    for origin, revision in sent.items():
        highest = (
            max(arrived.values(), default=None) if origin == ANY_ORIGIN else arrived.get(origin)
        )
        if revision <= (NOTHING if highest is None else highest):
            continue
        if highest is None and not traffic.is_unused:
            unseen = revision
            continue
        has = "has never held a record" if highest is None else f"ends at revision {highest}"
        after = NOTHING if highest is None else highest
        resend = [f"{each};" for each in (sql.check_idle(), *sql.resend(after))] if sql else []
        return Risk(
            f"The sender has sent revision {revision}, but the topic {has}. It will not send the"
            " rest again, and a receiver that lacks it notices only at the next changeset.",
            "Pause the sender before it sends more, and have it send again."
            + (_ONCE_IDLE + facts.sender_dialect.note if resend else ""),
            resend,
        )
    if unseen is not None:
        raise CannotCheck(
            f"The sender has sent revision {unseen}, but no recent record is from it."
        )
    return "All that the sender has sent has arrived."


Check = Callable[[StreamFacts], Risk | str | None]

CHECKS: tuple[Check, ...] = (
    retention_time,
    retention_size,
    compaction,
    replication,
    min_in_sync,
    unclean_election,
    auto_creation,
    log_directories,
    offset_expiry,
    partitions,
    message_size,
    versions,
    transactions,
    sender_ahead,
    rights,
)


def run_checks(facts: StreamFacts, now: float) -> CheckReport:
    results = [result for check in CHECKS if (result := _result(check, facts))]
    try:
        return CheckReport(now, results, facts.retention)
    except CannotCheck:
        return CheckReport(now, results, None)


def _result(check: Check, facts: StreamFacts) -> CheckResult | None:
    try:
        found = check(facts)
    except CannotCheck as reason:
        return CheckResult(check.__name__, Verdict.UNCHECKED, str(reason))
    if isinstance(found, Risk):
        commands = tuple(found.commands)
        return CheckResult(check.__name__, Verdict.RISK, found.reason, found.remedy, commands)
    return CheckResult(check.__name__, Verdict.SOUND, found) if found else None
