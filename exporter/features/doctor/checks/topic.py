"""Checks of a topic's retention, replication and ACLs."""

from math import ceil
from statistics import fmean

from exporter.features.doctor.model import (
    HEADROOM,
    REPLICAS,
    CannotCheck,
    Risk,
    StreamFacts,
    describe_requirement,
    describe_sufficient,
    format_size,
    grant,
    replicate,
    require,
    set_on_topic,
)
from exporter.ledger.picture.wording import counted, duration, listed
from exporter.ledger.prevention.pace import RECORD_OVERHEAD


def retention_time(facts: StreamFacts) -> Risk | str:
    kept = facts.retention.seconds
    if kept is None:
        return "No record is deleted for its age."
    seen = f"Records are kept for {duration(kept)}"
    if kept >= facts.required_seconds:
        return describe_sufficient(facts, seen)
    hours = ceil(HEADROOM * facts.required_seconds / 3600)
    return Risk(
        f"{seen}, too short for {describe_requirement(facts)}. Kafka deletes them whether or not they were read.",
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
        return describe_sufficient(facts, seen)
    wanted = ceil(HEADROOM * facts.required_seconds * rate / 2**20) * 2**20
    return Risk(
        f"{seen}: too soon for {describe_requirement(facts)}. Kafka then deletes the oldest records, read or not.",
        f"Keep {format_size(wanted)} of each partition, if the disks have room.",
        [set_on_topic(facts, "retention.bytes", wanted)],
    )


def compaction(facts: StreamFacts) -> Risk | str | None:
    if not facts.stream.chained:
        return None
    if "compact" not in facts.setting("cleanup.policy"):
        return "The topic is not compacted."
    return Risk(
        "The topic is compacted. Kafka drops a changeset when a later one has its key, and refuses"
        " one with no key, but a receiver needs every link of the chain.",
        "Turn compaction off. Records older than retention.ms will then be deleted.",
        [set_on_topic(facts, "cleanup.policy", "delete")],
    )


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
    refused = [each.group for each in receivers if each.problem and each.problem.incurable]
    missing |= {("group", group): ["Describe"] for group in refused}
    if missing:
        what = [f"{listed(own)} on the {kind} {name}" for (kind, name), own in missing.items()]
        return Risk(
            f"The sidecar lacks {'; '.join(what)}. It cannot warn of a loss that it cannot see.",
            "Grant them." if "sasl.username" in facts.kafka else "Grant them to its principal.",
            [grant(facts, *resource, own) for resource, own in missing.items()],
        )
    for receiver in receivers:
        if receiver.problem:
            raise CannotCheck(
                f"The group {receiver.group} was not read. {receiver.problem.message}"
            )
    return "The sidecar may read the topic, its settings and the groups' commits."
