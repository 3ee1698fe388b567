"""Lists topics, groups and commits from a child process.

The admin client does that for hundreds of groups over one connection, but an ordinary restart of
a broker can crash it (see groups.py). In a child, that costs one poll and not the sidecar.
"""

import resource
import select
import sys
import threading
import time
from collections.abc import Collection
from concurrent.futures import Future
from contextlib import suppress
from subprocess import DEVNULL, PIPE, Popen
from typing import Any, Literal
from weakref import WeakValueDictionary

import msgspec
from confluent_kafka import ConsumerGroupTopicPartitions, KafkaError, KafkaException
from confluent_kafka.admin import AdminClient, ClusterMetadata
from msgspec import Struct

from exporter.config.values import Address
from exporter.sources.clients import TIMEOUT, Connection, Partition, result_of
from exporter.sources.members import Describer, GroupDescription, list_all_groups

CHILD_TIMEOUT = 4 * TIMEOUT  # Covers the child's start, and three requests in a row.
MAX_KEPT = 3600  # Seconds for which the topics of a group that is gone are remembered.

Failure = tuple[int, str]


class _Request(Struct):
    properties: dict[str, str]
    action: Literal["names", "commits", "describe"]
    groups: list[str] = []


class Listing(Struct, frozen=True):
    brokers: dict[int, str] = {}  # Their addresses, by id.
    topics: list[str] = []
    groups: list[str] = []  # Those that the client can describe.
    # Those of the Streams and share protocols, which it cannot. None: they could not be listed.
    other_groups: list[str] | None = None


class _Response(Struct):
    failure: Failure | None = None
    listing: Listing = Listing()
    commits: dict[str, list[tuple[str, int, int]]] = {}
    failures: dict[str, Failure] = {}
    descriptions: dict[str, GroupDescription] = {}


class Lister:
    """Starts the child on first use. Each request blocks for up to CHILD_TIMEOUT, and its turn."""

    def __init__(self, properties: dict[str, str]) -> None:
        self._properties, self._lock = properties, threading.RLock()
        self._child: Popen[bytes] | None = None
        self._topics: dict[str, tuple[float, set[str]]] = {}  # By group, with when they were read.

    def names(self) -> Listing:
        """Lists brokers, topics and groups. Raises KafkaException unless every broker answers."""
        response = self._call(_Request(self._properties, "names"))
        if response.failure:
            raise KafkaException(KafkaError(*response.failure))
        return response.listing

    def commits(self, groups: Collection[str]) -> dict[str, dict[Partition, int] | KafkaError]:
        """Reads the groups' committed offsets, on all topics."""
        with self._lock:
            response = self._call(_Request(self._properties, "commits", list(groups)))
            for name, commits in response.commits.items():
                self._topics[name] = time.monotonic(), {topic for topic, _, _ in commits}
        return {
            name: KafkaError(*failure)
            if (failure := response.failure or response.failures.get(name))
            else {(topic, partition): offset for topic, partition, offset in response.commits[name]}
            for name in groups
        }

    def topics_of(self, groups: list[str], max_age: float) -> dict[str, set[str]]:
        """The topics that each has committed on. One that does not answer keeps those known."""
        with self._lock:
            since, known = time.monotonic() - max_age, self._topics
            if due := [name for name in groups if name not in known or known[name][0] <= since]:
                self.commits(due)
            # Another rule may want other groups, and keeps them fresh.
            recent = {name for name, (at, _) in known.items() if at > since - MAX_KEPT}
            self._topics = {name: known[name] for name in known.keys() & {*groups, *recent}}
            return {name: known[name][1] for name in groups if name in known}

    def describe(self, groups: Collection[str]) -> dict[str, GroupDescription]:
        """Groups that cannot be described are left out."""
        return self._call(_Request(self._properties, "describe", list(groups))).descriptions

    def close(self) -> None:
        """End the child. The next request starts another."""
        with self._lock:
            if child := self._child:
                self._child = None
                with suppress(OSError), child:
                    child.kill()

    def _call(self, request: _Request) -> _Response:
        with self._lock:
            return self._ask_child(request)

    def _ask_child(self, request: _Request) -> _Response:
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


_listers: WeakValueDictionary[frozenset[tuple[str, str]], Lister] = WeakValueDictionary()


def lister_of(connection: Connection) -> Lister:
    """A cluster has one: a child takes 25 MiB, and discovery can use the commits of the polls."""
    properties = connection.properties
    return _listers.setdefault(frozenset(properties.items()), Lister(properties))


def broker_addresses(metadata: ClusterMetadata) -> dict[int, str]:
    brokers = sorted(metadata.brokers.items())
    return {id: str(Address(str(each.host), each.port)) for id, each in brokers}


def _serve() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    client: tuple[Connection, AdminClient, Describer] | None = None
    for line in sys.stdin.buffer:
        request = msgspec.json.decode(line, type=_Request)
        if client is None:
            connection = Connection(request.properties)
            client = connection, connection.admin(), Describer(connection)
        connection, admin, describer = client
        try:
            if request.action == "names":
                response = _names(admin)
            elif request.action == "commits":
                response = _commits(admin, request.groups)
            else:
                response = _Response(descriptions=describer.describe_many(request.groups, admin))
        except KafkaException as error:
            admin.poll(0)
            response = _Response(_failure(connection.cause(error.args[0])))
        admin.poll(0)
        sys.stdout.buffer.write(msgspec.json.encode(response) + b"\n")
        sys.stdout.flush()


def _names(admin: AdminClient) -> _Response:
    metadata, every_group = admin.list_topics(timeout=TIMEOUT), list_all_groups(admin)
    # This request leaves out Streams and share groups, but it alone reports a broker's error.
    consumers = admin.list_consumer_groups(request_timeout=TIMEOUT).result()
    if consumers.errors:
        raise KafkaException(consumers.errors[0])
    groups, others = {group.group_id for group in consumers.valid}, None
    if every_group is not None:
        others = sorted({group.id for group in every_group if group.state == "Dead"} - groups)
        groups |= {group.id for group in every_group if group.state != "Dead"}  # As Connect's.
    brokers = broker_addresses(metadata)
    return _Response(listing=Listing(brokers, list(metadata.topics), sorted(groups), others))


def _commits(admin: AdminClient, groups: list[str]) -> _Response:
    futures: dict[str, Future[Any]] = {}
    for name in groups:
        request = ConsumerGroupTopicPartitions(name)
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
