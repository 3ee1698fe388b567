"""Lists topics, groups and commits from a child process.

The admin client does that for hundreds of groups over one connection, but an ordinary restart of
a broker can crash it (see groups.py). In a child, that costs one round and not the sidecar.
"""

import resource
import select
import sys
from collections.abc import Collection, Mapping
from concurrent.futures import Future
from contextlib import suppress
from subprocess import DEVNULL, PIPE, Popen
from typing import Any

import msgspec
from confluent_kafka import ConsumerGroupTopicPartitions, KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient
from msgspec import Struct

from exporter.sources.clients import TIMEOUT, Connection, Partition, outcome

PATIENCE = 4 * TIMEOUT  # For its start, and for its two requests in a row.

Failure = tuple[int, str]


class _Question(Struct):
    properties: dict[str, str]
    commits: dict[str, list[Partition] | None] | None = None  # Without these, the names.


class _Answer(Struct):
    failure: Failure | None = None
    topics: list[str] = []
    groups: list[str] = []
    commits: dict[str, list[tuple[str, int, int]]] = {}
    failures: dict[str, Failure] = {}


class Lister:
    def __init__(self, connection: Connection) -> None:
        self._properties = connection.properties
        self._child: Popen[bytes] | None = None

    def names(self) -> tuple[list[str], list[str]]:
        """Of all topics and groups. Raises KafkaException unless every broker answers."""
        answer = self._ask(_Question(self._properties))
        if answer.failure:
            raise KafkaException(KafkaError(*answer.failure))
        return answer.topics, answer.groups

    def commits(
        self, groups: Mapping[str, Collection[Partition] | None]
    ) -> dict[str, dict[Partition, int] | KafkaError]:
        """A group's partitions may be None, for all that it has committed on."""
        wanted = {name: None if own is None else list(own) for name, own in groups.items()}
        answer = self._ask(_Question(self._properties, wanted))
        return {
            name: KafkaError(*failure)
            if (failure := answer.failure or answer.failures.get(name))
            else {(topic, partition): offset for topic, partition, offset in answer.commits[name]}
            for name in groups
        }

    def close(self) -> None:
        if child := self._child:
            self._child = None
            with suppress(OSError), child:
                child.kill()

    def _ask(self, question: _Question) -> _Answer:
        if self._child is None:
            # In a session of its own, Ctrl-C does not reach it. It ends when its input does.
            command = [sys.executable, "-P", "-m", __name__]
            self._child = Popen(
                command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, start_new_session=True
            )
        child = self._child
        assert child.stdin and child.stdout
        output = select.poll()
        output.register(child.stdout, select.POLLIN)
        with suppress(OSError, msgspec.DecodeError):
            child.stdin.write(msgspec.json.encode(question) + b"\n")
            child.stdin.flush()
            if output.poll(PATIENCE * 1000):
                answer = msgspec.json.decode(child.stdout.readline(), type=_Answer)
                if answer.failure or KafkaError.NOT_COORDINATOR in dict(answer.failures.values()):
                    self.close()  # It could cling to a former coordinator or cluster.
                return answer
        self.close()
        return _Answer((KafkaError._FAIL, "the client that lists groups crashed or hung"))


def _serve() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    client: tuple[Connection, AdminClient] | None = None
    for line in sys.stdin.buffer:
        question = msgspec.json.decode(line, type=_Question)
        if client is None:
            connection = Connection(question.properties)
            client = connection, connection.admin()
        connection, admin = client
        try:
            answer = (
                _names(admin) if question.commits is None else _commits(admin, question.commits)
            )
        except KafkaException as error:
            admin.poll(0)
            answer = _Answer(_failure(connection.cause(error.args[0])))
        admin.poll(0)
        sys.stdout.buffer.write(msgspec.json.encode(answer) + b"\n")
        sys.stdout.flush()


def _names(admin: AdminClient) -> _Answer:
    topics = admin.list_topics(timeout=TIMEOUT).topics
    listing = admin.list_consumer_groups(request_timeout=TIMEOUT).result()
    if listing.errors:
        raise KafkaException(listing.errors[0])
    return _Answer(topics=list(topics), groups=[group.group_id for group in listing.valid])


def _commits(admin: AdminClient, groups: dict[str, list[Partition] | None]) -> _Answer:
    futures: dict[str, Future[Any]] = {}
    for name, own in groups.items():
        partitions = None if own is None else [TopicPartition(*each) for each in own]
        request = ConsumerGroupTopicPartitions(name, partitions)
        futures |= admin.list_consumer_group_offsets([request], request_timeout=TIMEOUT)
    answer = _Answer()
    for name, future in futures.items():
        found = outcome(future)
        if isinstance(found, KafkaError):
            answer.failures[name] = _failure(found)
        elif error := next((each.error for each in found.topic_partitions if each.error), None):
            answer.failures[name] = _failure(error)
        else:
            committed = (each for each in found.topic_partitions if each.offset >= 0)
            answer.commits[name] = [(each.topic, each.partition, each.offset) for each in committed]
    return answer


def _failure(error: KafkaError) -> Failure:
    return error.code(), error.str()


if __name__ == "__main__":
    _serve()
