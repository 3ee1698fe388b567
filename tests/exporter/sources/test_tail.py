"""Streams that share a client fail alone."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from structlog.testing import capture_logs

from exporter.config import StreamConfig
from exporter.formats.raw import RawFormat
from exporter.model.events import Batch, TailEnded, TailInterrupted, TailPlan
from exporter.sources.clients import Connection
from exporter.sources.reader import TopicReader
from exporter.sources.tail import Tail
from tests.support.kafka import Kafka
from tests.support.topic import Topic
from tests.support.waiting import wait_for


class Stream:
    """A topic, with the ledger's side of its tail."""

    def __init__(self, kafka):
        self.topic, self.events = Topic(kafka).create(), []
        self.format = Mock(wraps=RawFormat(StreamConfig(name="orders")), batch_size=100)
        client = SimpleNamespace(plan=lambda: self.plan, submit=self.events.append, now=float)
        self.reader = TopicReader(self.topic.name, self.format, client)
        self.plan = TailPlan(1, 0, {0: 0}, {0: 0})

    def replan(self, offset, generation=0):
        self.plan = TailPlan(self.plan.id + 1, generation, {0: offset}, {0: offset})

    def send_and_wait(self):
        offset, plan = self.topic.send_bytes(b"row"), self.plan.id
        wait_for(
            lambda: any(offset in e.records.offsets for e in self.of(Batch) if e.plan_id == plan)
        )

    def of(self, kind):
        return [event for event in list(self.events) if isinstance(event, kind)]


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    with Kafka(tmp_path_factory.mktemp("kafka")) as kafka:
        yield kafka


@pytest.fixture
def streams(kafka):
    streams, stopping = [Stream(kafka), Stream(kafka)], threading.Event()
    tail = Tail(Connection(kafka.client_config()), [each.reader for each in streams], stopping)
    with (
        capture_logs(),
        ThreadPoolExecutor(1) as thread,
        closing(SimpleNamespace(close=stopping.set)),
    ):
        running = thread.submit(tail.run)
        for each in streams:
            each.send_and_wait()
        yield streams
    running.result()


def assert_undisturbed(stream):
    stream.send_and_wait()
    assert stream.of((TailEnded, TailInterrupted)) == []
    assert [offset for each in stream.of(Batch) for offset in each.records.offsets] == [0, 1]


def test_a_format_that_fails_interrupts_only_its_stream_which_goes_on_with_a_new_plan(streams):
    failing, other = streams
    failing.format.read.side_effect = MemoryError
    failing.topic.send_bytes(b"row")
    (interruption,) = wait_for(lambda: failing.of(TailInterrupted))
    assert (interruption.plan_id, "MemoryError" in interruption.problem.message) == (1, True)

    failing.format.read.side_effect = None
    failing.replan(offset=1)
    failing.send_and_wait()
    assert_undisturbed(other)


def test_an_offset_that_is_gone_interrupts_only_its_stream(streams):
    failing, other = streams
    failing.replan(offset=100)
    (interruption,) = wait_for(lambda: failing.of(TailInterrupted))
    assert (interruption.plan_id, interruption.problem) == (2, None)

    failing.replan(offset=1)
    failing.send_and_wait()
    assert_undisturbed(other)


def test_a_deleted_topic_disturbs_no_other(streams):
    failing, other = streams
    failing.topic.delete()
    failing.plan = None
    assert_undisturbed(other)


def test_a_recreated_topic_is_read_by_a_new_client_and_the_others_ask_for_new_plans(streams):
    recreated, other = streams
    recreated.plan = None
    wait_for(lambda: recreated.reader.plan is None)
    recreated.topic.recreate()
    recreated.plan = TailPlan(2, 1, {0: 0}, {0: 0})
    recreated.send_and_wait()

    assert other.of(TailInterrupted) == []
    other.replan(offset=1)
    other.send_and_wait()
