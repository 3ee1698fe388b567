"""Whether the sidecar may see what it must, to find a loss or to warn of one."""

from exporter.features.doctor.case import Case, Unchecked, known
from exporter.features.doctor.checks.risk import Risk
from exporter.features.doctor.mends import grant
from exporter.ledger.picture.wording import listed


def rights(case: Case) -> Risk | str:
    topic, readers = case.stream.topic, case.traffic.readers
    on_topic = known(case.topic.lacking_rights)
    lacking = {("topic", topic): on_topic} if on_topic else {}
    refused = [each.group for each in readers if each.problem and each.problem.incurable]
    lacking |= {("group", group): ["Describe"] for group in refused}
    if lacking:
        what = [f"{listed(own)} on the {kind} {name}" for (kind, name), own in lacking.items()]
        return Risk(
            f"The sidecar lacks {'; '.join(what)}. It cannot warn of a loss that it cannot see.",
            "Grant them." if "sasl.username" in case.kafka else "Grant them to its principal.",
            [grant(case, *resource, own) for resource, own in lacking.items()],
        )
    for reader in readers:
        if reader.problem:
            raise Unchecked(f"The group {reader.group} was not read. {reader.problem.message}")
    return "The sidecar may read the topic, its settings and the groups' commits."
