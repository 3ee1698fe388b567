"""Whether the topic keeps a record until every receiver has it."""

from math import ceil
from statistics import fmean

from exporter.features.doctor.case import Case, Unchecked, known
from exporter.features.doctor.checks.risk import SPARE, Risk, enough, need, size
from exporter.features.doctor.mends import set_on_topic
from exporter.ledger.picture.wording import duration
from exporter.ledger.prevention.pace import RECORD_OVERHEAD


def retention_time(case: Case) -> Risk | str:
    kept = case.retention.seconds
    if kept is None:
        return "No record is deleted for its age."
    seen = f"Records are kept for {duration(kept)}"
    if kept >= case.needed:
        return enough(case, seen)
    hours = ceil(SPARE * case.needed / 3600)
    return Risk(
        f"{seen}, too short for {need(case)}. Kafka deletes them whether or not they were read.",
        f"Keep them for {duration(hours * 3600)}, if the disks have room.",
        [set_on_topic(case, "retention.ms", hours * 3_600_000)],
    )


def retention_size(case: Case) -> Risk | str:
    limit = case.retention.bytes
    if limit is None:
        return "No record is deleted for the topic's size."
    seen = f"Each partition keeps {size(limit)}"
    records, inflow = case.records, known(case.topic.inflow)
    if not records or not inflow:
        raise Unchecked(f"{seen}, and too little has come lately to tell how long that lasts.")
    rate = inflow * (fmean(record.size for record in records) + RECORD_OVERHEAD)
    seen += f", which the busiest fills in about {duration(limit / rate)}"
    if limit / rate >= case.needed:
        return enough(case, seen)
    wanted = ceil(SPARE * case.needed * rate / 2**20) * 2**20
    return Risk(
        f"{seen}: too soon for {need(case)}. Kafka then deletes the oldest records, read or not.",
        f"Keep {size(wanted)} of each partition, if the disks have room.",
        [set_on_topic(case, "retention.bytes", wanted)],
    )


def compaction(case: Case) -> Risk | str | None:
    if not case.stream.chained:
        return None
    if "compact" not in case.setting("cleanup.policy"):
        return "The topic is not compacted."
    return Risk(
        "The topic is compacted. Kafka drops a changeset when a later one has its key, and refuses"
        " one with no key, but a receiver needs every link of the chain.",
        "Turn compaction off. Records older than retention.ms will then be deleted.",
        [set_on_topic(case, "cleanup.policy", "delete")],
    )
