"""The commands that mend a risk, with every name quoted so that they can be pasted."""

import json
from itertools import count, islice
from shlex import join

from exporter.features.doctor.case import Case

REPLICAS = 3


def tool(case: Case, name: str, *arguments: str) -> str:
    is_secured = case.kafka.get("security.protocol", "plaintext").lower() != "plaintext"
    login = ["--command-config", "admin.properties"] if is_secured else []
    return join(
        [f"kafka-{name}.sh", "--bootstrap-server", case.stream.bootstrap, *login, *arguments]
    )


def set_on_topic(case: Case, key: str, value: object) -> str:
    topic = ["--entity-type", "topics", "--entity-name", case.stream.topic]
    return tool(case, "configs", "--alter", *topic, "--add-config", f"{key}={value}")


def set_on_broker(key: str, value: object) -> str:
    """For settings that cannot change while it runs. Of two lines with one key, the last counts."""
    return join(["printf", r"\n%s\n", f"{key}={value}"]) + " >> config/server.properties"


def grant(case: Case, kind: str, name: str, operations: list[str]) -> str:
    user = ["--allow-principal", f"User:{case.kafka.get('sasl.username', 'PRINCIPAL')}"]
    rights = [word for operation in operations for word in ("--operation", operation)]
    return tool(case, "acls", "--add", *user, f"--{kind}", name, *rights)


def replicate(case: Case, replicas: dict[int, list[int]], brokers: list[int]) -> list[str]:
    """Each partition keeps the replicas that it has. Brokers yet to be added get the next ids."""
    brokers = [*brokers, *islice(count(max(brokers) + 1), max(0, REPLICAS - len(brokers)))]

    def holders(partition: int) -> list[int]:
        turn = partition % len(brokers)
        every = dict.fromkeys([*replicas[partition], *brokers[turn:], *brokers[:turn]])
        return list(every)[: max(REPLICAS, len(replicas[partition]))]

    moves = [{"topic": case.stream.topic, "partition": p, "replicas": holders(p)} for p in replicas]
    return [
        join(["echo", json.dumps({"version": 1, "partitions": moves})]) + " > replicas.json",
        tool(case, "reassign-partitions", "--reassignment-json-file", "replicas.json", "--execute"),
    ]
