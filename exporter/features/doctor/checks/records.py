"""What the sender writes, as far as the newest records show it."""

from collections import defaultdict

from exporter.features.doctor.case import Case, Unchecked, known
from exporter.features.doctor.checks.risk import SPARE, Risk, size
from exporter.features.doctor.mends import REPLICAS, set_on_topic, tool
from exporter.ledger.events import ANY_ORIGIN
from exporter.ledger.picture.wording import counted, listed
from exporter.ledger.repair.remedies import resend_sql
from tlsync import NOTHING, Changeset

NEAR = 0.8  # Of the size limit.


def partitions(case: Case) -> Risk | str | None:
    if not case.stream.chained:
        return None
    count = len(known(case.topic.replicas))
    if count == 1:
        return "The topic has one partition."
    harm = "Changesets then arrive out of order, and a receiver jams or skips the late ones."
    if case.stream.format == "tlsync":
        single = ["--topic", f"{case.stream.topic}-single", "--partitions", "1"]
        return Risk(
            f"TL-Sync sends with no key, and the topic has {count} partitions. {harm}",
            "Partitions cannot be removed. Make a topic with one, let the receivers empty the old"
            " one with the sender paused, and point both at the new one.",
            [tool(case, "topics", "--create", *single, "--replication-factor", str(REPLICAS))],
        )
    places = defaultdict(set)
    for partition, changeset in _changesets(case):
        places[changeset.origin].add(partition)
    if scattered := sorted(origin for origin, own in places.items() if len(own) > 1):
        return Risk(
            f"The chain of origin {listed(scattered)} lies on several partitions. {harm}",
            "Have the sender use the origin as each record's key.",
        )
    if not places:
        raise Unchecked(f"The topic has {count} partitions, and no record shows how they are used.")
    return "Each origin's recent changesets are on one partition."


def message_size(case: Case) -> Risk | str:
    limit = int(case.setting("max.message.bytes"))
    if not (records := case.records):
        return f"The limit is {size(limit)}, and the topic holds no record."
    largest = max(record.size for record in records)
    seen = f"The largest recent record has {size(largest)}, and the limit is {size(limit)}."
    if largest < NEAR * limit:
        return seen
    wanted = min(SPARE * max(limit, largest), 2**31 - 1)
    return Risk(
        f"{seen} Kafka refuses one that is larger, so it reaches no receiver.",
        "Raise the limit, and the sender's max.request.size with it.",
        [set_on_topic(case, "max.message.bytes", wanted)],
    )


def versions(case: Case) -> Risk | str | None:
    if not case.stream.chained:
        return None
    changesets = [changeset for _, changeset in _changesets(case)]
    legacy = [each.origin for each in changesets if each.previous is None]
    if not legacy:
        return "No recent changeset lacks its link." if changesets else "The topic holds no record."
    why = (
        f"Origin {listed(sorted(set(legacy)))} sent {counted(len(legacy), 'legacy changeset')}"
        f" among the last {len(changesets):,}. They name no previous revision, so no one notices"
        " when one is lost."
    )
    if case.stream.format != "tlsync":
        return Risk(why, "Have the sender name the previous revision in each record.")
    if len(legacy) < len(changesets):
        why += " The others are version 2, which an old receiver cannot read."
    return Risk(
        why,
        "Upgrade every receiver, and then every sender. In a sender's configuration, the"
        ' ChangeSetSerializer must have message-version="2.0.0", or none.',
    )


def sender_ahead(case: Case) -> Risk | str | None:
    traffic = case.traffic
    if traffic.sent is None:
        return None
    sent, arrived = known(traffic.sent), traffic.arrived
    known(traffic.recent)  # Or `arrived` may be out of date.
    if not sent:
        raise Unchecked("The sender's database names no revision that it has sent.")
    if ANY_ORIGIN in sent and len(arrived) > 1:
        raise Unchecked("The topic has several origins. Name the sender's in sender.origin.")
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
            resend_sql(from_nothing=False) if case.stream.format == "tlsync" else (),
        )
    if unseen is not None:
        raise Unchecked(f"The sender has sent revision {unseen}, but no recent record is from it.")
    return "All that the sender has sent has arrived."


def _changesets(case: Case) -> list[tuple[int, Changeset]]:
    recent = known(case.traffic.recent)
    found = [(p, each.changeset) for p, own in recent.items() for each in own if each.changeset]
    if not found and any(recent.values()):
        raise Unchecked(f"No recent record can be read as {case.stream.format}.")
    return found
