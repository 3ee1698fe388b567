"""A doctor for each cluster: on its rounds in a sidecar, or once for `tlsync doctor`."""

import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import wait
from contextlib import closing
from functools import partial
from threading import Event as Signal
from typing import NamedTuple

from exporter.backoff import Backoff
from exporter.config import Config, DoctorConfig, SenderConfig
from exporter.crew import Task
from exporter.engine import Engine
from exporter.features.doctor.checks import run_checks
from exporter.features.doctor.kafka import ClusterSetup, Sampler, read_setup, unknown_setup
from exporter.features.doctor.model import StreamFacts, Traffic
from exporter.features.doctor.watching import traffic_of
from exporter.ledger.events import Problem
from exporter.ledger.prevention.risks import Checkup
from exporter.ledger.stream import StreamLedger
from exporter.sources.checkpoints import Source
from exporter.sources.clients import Connection
from exporter.sources.cluster import Cluster
from exporter.wiring.feeds import Feed, feeds


class _Patient(NamedTuple):
    feed: Feed
    sender: SenderConfig | None


def tasks(config: Config) -> Iterator[Task]:
    for properties, own in _clusters(config).items():
        rounds = partial(_make_rounds, own, config.doctor)
        yield Task(f"doctor {hash(properties):x}", (own, config.doctor), rounds)


def examine_once(config: Config) -> Iterator[tuple[str, Checkup | Problem]]:
    """Each stream's name, with its checkup or why there is none."""
    for own in _clusters(config).values():
        connection = Connection(own[0].feed.kafka)
        setup = _setup(connection, own, config.doctor)
        if isinstance(setup, Problem):
            yield from ((each.feed.settings.name, setup) for each in own)
            continue
        with closing(Cluster(connection)) as cluster:
            for feed, sender in own:
                sampler = Sampler(cluster, connection, feed.settings, feed.format)
                traffic = sampler.traffic(_database(sender) if sender else None)
                yield feed.settings.name, _examine(feed, config.doctor, setup, traffic)


def _database(sender: SenderConfig) -> Source:
    from exporter.sources.sql import SqlCheckpoint  # SQLAlchemy takes 20 MiB.

    return SqlCheckpoint(sender)


def _clusters(config: Config) -> dict[frozenset[tuple[str, str]], list[_Patient]]:
    clusters = defaultdict(list)
    senders = {stream.name: stream.sender for stream in config.streams}
    for feed in feeds(config):
        if not feed.settings.read_all:  # As dead letters are, and a topic that is being scanned.
            patient = _Patient(feed, senders[feed.settings.name])
            clusters[frozenset(feed.kafka.items())].append(patient)
    return clusters


def _make_rounds(
    own: list[_Patient], doctor: DoctorConfig, engine: Engine, stopping: Signal
) -> None:
    # The first rounds come sooner, as the ledgers have yet to read their topics.
    pauses = Backoff(first=2, cap=doctor.interval)
    while not stopping.is_set():
        setup = _setup(Connection(own[0].feed.kafka), own, doctor)
        if isinstance(setup, Problem):
            setup = unknown_setup(_topics(own), setup)
        visits = [
            engine.ask(each.feed.settings.name, partial(_visit, each, doctor, setup))
            for each in own
            if not stopping.is_set()
        ]
        stopping.wait(pauses.next())
        for visit in wait(visits, timeout=0).done:
            visit.result()  # So that a failure is logged.


def _visit(
    patient: _Patient, doctor: DoctorConfig, setup: ClusterSetup, ledger: StreamLedger
) -> None:
    traffic = traffic_of(ledger, has_sender=patient.sender is not None)
    ledger.checkup = _examine(patient.feed, doctor, setup, traffic)


def _topics(own: list[_Patient]) -> set[str]:
    return {each.feed.settings.topic for each in own}


def _setup(
    connection: Connection, own: list[_Patient], doctor: DoctorConfig
) -> ClusterSetup | Problem:
    return read_setup(connection, _topics(own), doctor.outage)


def _examine(feed: Feed, doctor: DoctorConfig, setup: ClusterSetup, traffic: Traffic) -> Checkup:
    topic = setup.topics[feed.settings.topic]
    case = StreamFacts(feed.settings, feed.kafka, doctor.outage, topic, setup.brokers, traffic)
    return run_checks(case, time.time())
