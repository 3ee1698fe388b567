"""The shell commands that fix a risk, quoted so that they can be pasted."""

import json
from itertools import count, islice
from shlex import join

from exporter.features.doctor.model import StreamFacts

REPLICAS = 3


def _kafka_tool(facts: StreamFacts, name: str, *arguments: str) -> str:
    is_secured = facts.kafka.get("security.protocol", "plaintext").lower() != "plaintext"
    login = ["--command-config", "admin.properties"] if is_secured else []
    return join(
        [f"kafka-{name}.sh", "--bootstrap-server", facts.stream.bootstrap, *login, *arguments]
    )


def set_on_topic(facts: StreamFacts, key: str, value: object) -> str:
    topic = ["--entity-type", "topics", "--entity-name", facts.stream.topic]
    return _kafka_tool(facts, "configs", "--alter", *topic, "--add-config", f"{key}={value}")


def set_on_broker(key: str, value: object) -> str:
    """Appends to server.properties, where the last line with a key wins. It needs a restart."""
    return join(["printf", r"\n%s\n", f"{key}={value}"]) + " >> config/server.properties"


def grant(facts: StreamFacts, kind: str, name: str, operations: list[str]) -> str:
    user = ["--allow-principal", f"User:{facts.kafka.get('sasl.username', 'PRINCIPAL')}"]
    rights = [word for operation in operations for word in ("--operation", operation)]
    return _kafka_tool(facts, "acls", "--add", *user, f"--{kind}", name, *rights)


def replicate(facts: StreamFacts, replicas: dict[int, list[int]], brokers: list[int]) -> list[str]:
    """Adds replicas to those that each partition has. Brokers yet to be added get the next ids."""
    brokers = [*brokers, *islice(count(max(brokers) + 1), max(0, REPLICAS - len(brokers)))]

    def assignment(partition: int) -> list[int]:
        first = partition % len(brokers)
        every = dict.fromkeys([*replicas[partition], *brokers[first:], *brokers[:first]])
        return list(every)[: max(REPLICAS, len(replicas[partition]))]

    topic = facts.stream.topic
    moves = [{"topic": topic, "partition": p, "replicas": assignment(p)} for p in replicas]
    execute = ["--reassignment-json-file", "replicas.json", "--execute"]
    return [
        join(["echo", json.dumps({"version": 1, "partitions": moves})]) + " > replicas.json",
        _kafka_tool(facts, "reassign-partitions", *execute),
    ]
