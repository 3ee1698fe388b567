"""Checks of what the sender writes, based on the topic's newest records."""

from collections import defaultdict

from exporter.features.doctor.model import (
    HEADROOM,
    REPLICAS,
    CannotCheck,
    Risk,
    StreamFacts,
    format_size,
    kafka_tool,
    require,
    set_on_topic,
)
from exporter.ledger.events import ANY_ORIGIN
from exporter.ledger.picture.wording import counted, listed
from exporter.ledger.repair.remedies import resend_sql
from tlsync import NOTHING, Changeset

SIZE_WARNING_RATIO = 0.8  # A record above this share of max.message.bytes is a risk.


def partitions(facts: StreamFacts) -> Risk | str | None:
    if not facts.stream.chained:
        return None
    count = len(require(facts.topic.replicas))
    if count == 1:
        return "The topic has one partition."
    consequence = "Changesets then arrive out of order, and a receiver jams or skips the late ones."
    if facts.stream.format == "tlsync":
        single = ["--topic", f"{facts.stream.topic}-single", "--partitions", "1"]
        return Risk(
            f"TL-Sync sends with no key, and the topic has {count} partitions. {consequence}",
            "Partitions cannot be removed. Make a topic with one, let the receivers empty the old"
            " one with the sender paused, and point both at the new one.",
            [
                kafka_tool(
                    facts, "topics", "--create", *single, "--replication-factor", str(REPLICAS)
                )
            ],
        )
    partitions_of = defaultdict(set)
    for partition, changeset in _changesets(facts):
        partitions_of[changeset.origin].add(partition)
    if multi_partition := sorted(origin for origin, own in partitions_of.items() if len(own) > 1):
        return Risk(
            f"The chain of origin {listed(multi_partition)} lies on several partitions. {consequence}",
            "Have the sender use the origin as each record's key.",
        )
    if not partitions_of:
        raise CannotCheck(
            f"The topic has {count} partitions, and no record shows how they are used."
        )
    return "Each origin's recent changesets are on one partition."


def message_size(facts: StreamFacts) -> Risk | str:
    limit = int(facts.setting("max.message.bytes"))
    if not (records := facts.records):
        return f"The limit is {format_size(limit)}, and the topic holds no record."
    largest = max(record.size for record in records)
    seen = f"The largest recent record has {format_size(largest)}, and the limit is {format_size(limit)}."
    if largest < SIZE_WARNING_RATIO * limit:
        return seen
    wanted = min(HEADROOM * max(limit, largest), 2**31 - 1)
    return Risk(
        f"{seen} Kafka refuses one that is larger, so it reaches no receiver.",
        "Raise the limit, and the sender's max.request.size with it.",
        [set_on_topic(facts, "max.message.bytes", wanted)],
    )


def versions(facts: StreamFacts) -> Risk | str | None:
    if not facts.stream.chained:
        return None
    changesets = [changeset for _, changeset in _changesets(facts)]
    legacy = [each.origin for each in changesets if each.previous is None]
    if not legacy:
        return "No recent changeset lacks its link." if changesets else "The topic holds no record."
    reason = (
        f"Origin {listed(sorted(set(legacy)))} sent {counted(len(legacy), 'legacy changeset')}"
        f" among the last {len(changesets):,}. They name no previous revision, so no one notices"
        " when one is lost."
    )
    if facts.stream.format != "tlsync":
        return Risk(reason, "Have the sender name the previous revision in each record.")
    if len(legacy) < len(changesets):
        reason += " The others are version 2, which an old receiver cannot read."
    return Risk(
        reason,
        "Upgrade every receiver, and then every sender. In a sender's configuration, the"
        ' ChangeSetSerializer must have message-version="2.0.0", or none.',
    )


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
        return Risk(
            f"The sender has sent revision {revision}, but the topic {has}. It will not send the"
            " rest again, and a receiver that lacks it notices only at the next changeset.",
            "Pause the sender before it sends more, and have it send again.",
            resend_sql(from_nothing=False) if facts.stream.format == "tlsync" else (),
        )
    if unseen is not None:
        raise CannotCheck(
            f"The sender has sent revision {unseen}, but no recent record is from it."
        )
    return "All that the sender has sent has arrived."


def _changesets(facts: StreamFacts) -> list[tuple[int, Changeset]]:
    recent = require(facts.traffic.recent)
    found = [(p, each.changeset) for p, own in recent.items() for each in own if each.changeset]
    if not found and any(recent.values()):
        raise CannotCheck(f"No recent record can be read as {facts.stream.format}.")
    return found
