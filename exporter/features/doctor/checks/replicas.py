"""Whether a record that Kafka has acknowledged outlives a broker."""

from exporter.features.doctor.case import Case, known
from exporter.features.doctor.checks.risk import Risk
from exporter.features.doctor.mends import REPLICAS, replicate, set_on_topic
from exporter.ledger.picture.wording import counted


def replication(case: Case) -> Risk | str:
    replicas = known(case.topic.replicas)
    alone = {partition: own for partition, own in replicas.items() if len(own) < 2}
    if not alone:
        return f"Every partition has at least {min(map(len, replicas.values()))} replicas."
    brokers = list(known(case.brokers))
    remedy = f"Keep {REPLICAS} replicas."
    if (lacking := REPLICAS - len(brokers)) > 0:
        remedy += f" First add {counted(lacking, 'broker')}, with ids from {max(brokers) + 1} up."
    return Risk(
        f"There is only one copy of {counted(len(alone), 'partition')}."
        " One disk that fails takes every queued record with it.",
        remedy,
        replicate(case, alone, brokers),
    )


def min_in_sync(case: Case) -> Risk | str:
    least = int(case.setting("min.insync.replicas"))
    if least >= 2:
        return f"A write with acks=all needs {least} replicas."
    remedy = "Ask for two, and have the sender use acks=all."
    if min(map(len, known(case.topic.replicas).values())) < REPLICAS:
        remedy += f" Keep {REPLICAS} replicas first, or writes may be refused."
    return Risk(
        "min.insync.replicas is 1. Kafka may acknowledge a record that one broker alone has,"
        " and the sender will not send it again when that broker is lost.",
        remedy,
        [set_on_topic(case, "min.insync.replicas", 2)],
    )


def unclean_election(case: Case) -> Risk | str:
    key = "unclean.leader.election.enable"
    if case.setting(key).lower() != "true":
        return "Only a replica that is in sync can become leader."
    return Risk(
        "A replica that is behind may become leader. The records that it lacks are then cut from"
        " the log, though they were acknowledged.",
        "Turn unclean elections off.",
        [set_on_topic(case, key, "false")],
    )
