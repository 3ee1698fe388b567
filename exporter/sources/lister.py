"""Lists topics, groups and commits from a child process.

The admin client does that for hundreds of groups over one connection, but an ordinary restart of
a broker can crash it (see groups.py). In a child, that costs one poll and not the sidecar.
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

from exporter.sources.clients import TIMEOUT, Connection, Partition, result_of

CHILD_TIMEOUT = 4 * TIMEOUT  # Covers the child's start, and two requests in a row.

Failure = tuple[int, str]


class _Request(Struct):
    properties: dict[str, str]
    commits: dict[str, list[Partition] | None] | None = None  # None: list the names.


class _Response(Struct):
    failure: Failure | None = None
    topics: list[str] = []
    groups: list[str] = []
    commits: dict[str, list[tuple[str, int, int]]] = {}
    failures: dict[str, Failure] = {}


class Lister:
    """Starts the child on first use. Each request blocks for up to CHILD_TIMEOUT."""

    def __init__(self, connection: Connection) -> None:
        self._properties = connection.properties
        self._child: Popen[bytes] | None = None

    def names(self) -> tuple[list[str], list[str]]:
        """Lists all topics and all groups. Raises KafkaException unless every broker answers."""
        response = self._call(_Request(self._properties))
        if response.failure:
            raise KafkaException(KafkaError(*response.failure))
        return response.topics, response.groups

    def commits(
        self, groups: Mapping[str, Collection[Partition] | None]
    ) -> dict[str, dict[Partition, int] | KafkaError]:
        """Reads the groups' committed offsets. None stands for all of a group's partitions."""
        wanted = {name: None if each is None else list(each) for name, each in groups.items()}
        response = self._call(_Request(self._properties, wanted))
        return {
            name: KafkaError(*failure)
            if (failure := response.failure or response.failures.get(name))
            else {(topic, partition): offset for topic, partition, offset in response.commits[name]}
            for name in groups
        }

    def close(self) -> None:
        if child := self._child:
            self._child = None
            with suppress(OSError), child:
                child.kill()

    def _call(self, request: _Request) -> _Response:
        if self._child is None:
            # A new session keeps Ctrl-C from the child, which exits when its stdin closes.
            command = [sys.executable, "-P", "-m", __name__]
            self._child = Popen(
                command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, start_new_session=True
            )
        child = self._child
        assert child.stdin and child.stdout
        output = select.poll()
        output.register(child.stdout, select.POLLIN)
        with suppress(OSError, msgspec.DecodeError):
            child.stdin.write(msgspec.json.encode(request) + b"\n")
            child.stdin.flush()
            if output.poll(CHILD_TIMEOUT * 1000):
                response = msgspec.json.decode(child.stdout.readline(), type=_Response)
                codes = {code for code, _ in response.failures.values()}
                if response.failure or KafkaError.NOT_COORDINATOR in codes:
                    self.close()  # The child's client may keep a stale coordinator or cluster.
                return response
        self.close()
        return _Response((KafkaError._FAIL, "the client that lists groups crashed or hung"))


def _serve() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    client: tuple[Connection, AdminClient] | None = None
    for line in sys.stdin.buffer:
        request = msgspec.json.decode(line, type=_Request)
        if client is None:
            connection = Connection(request.properties)
            client = connection, connection.admin()
        connection, admin = client
        try:
            response = (
                _names(admin) if request.commits is None else _commits(admin, request.commits)
            )
        except KafkaException as error:
            admin.poll(0)
            response = _Response(_failure(connection.cause(error.args[0])))
        admin.poll(0)
        sys.stdout.buffer.write(msgspec.json.encode(response) + b"\n")
        sys.stdout.flush()


def _names(admin: AdminClient) -> _Response:
    topics = admin.list_topics(timeout=TIMEOUT).topics
    listing = admin.list_consumer_groups(request_timeout=TIMEOUT).result()
    if listing.errors:
        raise KafkaException(listing.errors[0])
    return _Response(topics=list(topics), groups=[group.group_id for group in listing.valid])


def _commits(admin: AdminClient, groups: dict[str, list[Partition] | None]) -> _Response:
    futures: dict[str, Future[Any]] = {}
    for name, partitions in groups.items():
        wanted = None if partitions is None else [TopicPartition(*each) for each in partitions]
        request = ConsumerGroupTopicPartitions(name, wanted)
        futures |= admin.list_consumer_group_offsets([request], request_timeout=TIMEOUT)
    response = _Response()
    for name, future in futures.items():
        found = result_of(future)
        if isinstance(found, KafkaError):
            response.failures[name] = _failure(found)
        elif error := next((each.error for each in found.topic_partitions if each.error), None):
            response.failures[name] = _failure(error)
        else:
            committed = (each for each in found.topic_partitions if each.offset >= 0)
            response.commits[name] = [
                (each.topic, each.partition, each.offset) for each in committed
            ]
    return response


def _failure(error: KafkaError) -> Failure:
    return error.code(), error.str()


if __name__ == "__main__":
    _serve()
