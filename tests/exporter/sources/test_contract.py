"""The same tests for the Kafka source and for its twin, on which most other tests rely.

Each side has a topic of one partition and the receiver "crm". `poll` returns the next event of a
poll, and `tail` returns the events of a plan, up to the partition's end or an interruption.
"""

import threading
from contextlib import closing, contextmanager, nullcontext
from queue import Queue
from types import SimpleNamespace

import pytest

from exporter.config import StreamConfig
from exporter.formats import FORMATS
from exporter.model.clock import Clock
from exporter.model.events import (
    Batch,
    OffsetPoll,
    Problem,
    SourceFailed,
    TailInterrupted,
    TailPlan,
)
from exporter.sources.clients import Connection
from exporter.sources.cluster import PollTarget
from exporter.sources.poller import Poller
from exporter.sources.reader import TopicReader
from exporter.sources.tail import Tail
from exporter.workers import StreamClient
from tests.support.kafka import Kafka
from tests.support.topic import Topic
from tests.support.waiting import wait_for
from tests.support.world import ORIGIN, World

PLAN_ID = 5
TIMEOUT = 30


def is_last(event):
    return not (isinstance(event, Batch) and event.records)


class Real:
    def __init__(self, kafka):
        self._topic, self._clock = Topic(kafka).create(), Clock()
        self._group = self._topic.group("crm")
        self.name, self.now = self._topic.name, self._clock.now
        self.commit, self.delete = self._group.commit, self._topic.delete
        self.recreate, self.close = self._topic.recreate, self._topic.close

    def send(self, *revisions, in_transaction=False):
        end = self._topic.end() + len(revisions) + (1 if in_transaction else 0)
        with self._topic.transaction() if in_transaction else nullcontext():
            self._topic.send_chain(revisions, origin=ORIGIN)
        wait_for(self._topic.end, equals=end)  # A marker is written after its commit is answered.

    @contextmanager
    def aborted(self, *revisions):
        """The transaction is open inside the block."""
        end = self._topic.end() + len(revisions) + 1
        with self._topic.transaction(abort=True):
            self._topic.send_chain(revisions, origin=ORIGIN)
            yield
        wait_for(lambda: bounds(self.poll())[0][2], equals=end)

    def delete_records(self, before):
        self._topic.delete_records(before=before)

    def poll(self):
        def run(submit, stopping):
            groups = {"crm": self._group.name}
            target = PollTarget(self.name, groups, "read_committed", submit, True, dict)
            Poller(self._connection(), [target], TIMEOUT, self._clock).run(stopping)

        (event,) = self._events(run)
        return event

    def tail(self, plan):
        def run(submit, stopping):
            engine = SimpleNamespace(
                clock=self._clock,
                snapshot=SimpleNamespace(ledgers={"orders": SimpleNamespace(tail_plan=plan)}),
                submit=lambda stream, event, cancelled: submit(event),
            )
            format = FORMATS["tlsync"](StreamConfig(name="orders"))
            client = StreamClient(engine, "orders", stopping)
            Tail(self._connection(), [TopicReader(self.name, format, client)], stopping).run()

        return self._events(run)

    def _connection(self):
        return Connection(self._topic.kafka.client_config())

    def _events(self, run):
        submitted, stopping = Queue(), threading.Event()
        worker = threading.Thread(target=run, args=[submitted.put, stopping])
        worker.start()
        try:
            events = [submitted.get(timeout=TIMEOUT)]
            while not is_last(events[-1]):
                events.append(submitted.get(timeout=TIMEOUT))
            return events
        finally:
            stopping.set()
            worker.join()


class Twin:
    name = "orders"

    def __init__(self):
        self._world = world = World(committed=False, started=False)
        world.kafka.groups["crm"].members = 0
        self.now, self.commit = world.tick, world.commit
        self.delete_records, self.recreate = world.kafka.delete_records, world.kafka.recreate

    def send(self, *revisions, in_transaction=False):
        self._world.send_chain(revisions)
        if in_transaction:
            self._world.kafka.append_marker()

    @contextmanager
    def aborted(self, *revisions):
        self._world.send_chain(revisions, in_transaction=True)
        yield
        self._world.kafka.end_transaction(abort=True)

    def delete(self):
        self._world.kafka.has_topic = False

    def poll(self):
        (event,) = self._events(self._world.poll)
        return event

    def tail(self, plan):
        return self._events(self._world.fetch, plan)

    def _events(self, read, plan=None):
        events, identity = [], SimpleNamespace(topic_id=self._world.kafka.topic_id)
        self._world.stream = SimpleNamespace(
            apply=events.append, tail_plan=plan, snapshot=SimpleNamespace(identity=identity)
        )
        read()
        return events


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    with Kafka(tmp_path_factory.mktemp("kafka")) as kafka:
        with closing(Real(kafka)) as first:
            first.commit(0)  # The first commit starts the groups' coordinator.
        yield kafka


@pytest.fixture(params=["twin", pytest.param("real", marks=pytest.mark.server)])
def source(request):
    if request.param == "twin":
        yield Twin()
    else:
        with closing(Real(request.getfixturevalue("kafka"))) as real:
            yield real


def plan(read_from, new_from=None):
    return TailPlan(PLAN_ID, 0, {0: read_from}, {0: read_from if new_from is None else new_from})


def bounds(poll):
    return {
        p: (each.start, each.start_after_commits, each.end) for p, each in poll.partitions.items()
    }


def offsets(batches):
    return [offset for batch in batches for offset in batch.records.offsets]


def test_a_poll_gives_the_bounds_and_commits_and_when_it_read_them(source):
    source.send(7, 8, 9)
    source.commit(2)

    before, poll, after = source.now(), source.poll(), source.now()

    assert isinstance(poll, OffsetPoll)
    assert bounds(poll) == {0: (0, 0, 3)}
    crm = poll.groups["crm"]
    assert (crm.commits, crm.members, crm.problem) == ({0: 2}, 0, None)
    assert before < poll.began < poll.ended < after
    assert (poll.compacted, poll.leaderless) == (False, [])


def test_an_open_transaction_lies_beyond_the_end_and_an_aborted_one_is_never_read(source):
    source.send(7)
    with source.aborted(8, 9):
        hidden, batches = source.poll().partitions[0], source.tail(plan(0))
        assert (hidden.end, hidden.high_watermark) == (1, 3)
        assert (offsets(batches), batches[-1].next_offset) == ([0], 1)

    shown, batches = source.poll().partitions[0], source.tail(plan(0))
    assert (shown.end, shown.high_watermark) == (4, 4)
    assert (offsets(batches), batches[-1].next_offset) == ([0], 4)


def test_a_group_that_never_committed_has_no_commits_and_no_problem(source):
    poll = source.poll()
    assert bounds(poll) == {0: (0, 0, 0)}
    assert (poll.groups["crm"].commits, poll.groups["crm"].problem) == ({}, None)


def test_a_missing_topic_is_a_failure_that_says_so(source):
    source.delete()

    before, failure, after = source.now(), source.poll(), source.now()

    problem = Problem(f"The topic {source.name} does not exist.", retryable=True)
    assert failure == SourceFailed(failure.at, problem, topic_missing=True)
    assert before < failure.at < after


def test_a_recreated_topic_has_a_new_id_and_neither_records_nor_commits(source):
    source.send(7)
    source.commit(1)
    old = source.poll()
    assert source.poll().topic_id == old.topic_id

    source.recreate()

    wait_for(lambda: source.poll().groups["crm"].commits, equals={})  # Kafka deletes them later.
    new = source.poll()
    assert None not in (old.topic_id, new.topic_id, old.cluster_id)
    assert new.topic_id != old.topic_id
    assert (new.cluster_id, bounds(new)) == (old.cluster_id, {0: (0, 0, 0)})


def test_deleting_records_moves_the_start_and_not_the_commit(source):
    source.send(7, 8, 9)
    source.commit(1)

    source.delete_records(2)

    poll = source.poll()
    assert (bounds(poll), poll.groups["crm"].commits) == ({0: (2, 2, 3)}, {0: 1})
    assert offsets(source.tail(plan(2))) == [2]


def test_the_tail_starts_at_its_plans_offset_and_gives_the_plans_id(source):
    source.send(7, 8, 9)

    before, batches, after = source.now(), source.tail(plan(1)), source.now()

    changesets = [(r.offset, r.changeset) for batch in batches for r in batch.records]
    links = [(offset, each.origin, each.revision, each.previous) for offset, each in changesets]
    assert links == [(1, ORIGIN, 8, 7), (2, ORIGIN, 9, 8)]
    assert {(batch.plan_id, batch.partition) for batch in batches} == {(PLAN_ID, 0)}
    assert [batch.next_offset for batch in batches[-2:]] == [3, 3]
    times = [before, *(batch.at for batch in batches), after]
    assert times == sorted(times)


def test_records_that_are_read_again_share_no_batch_with_new_ones(source):
    source.send(7, 8, 9, 10)

    *batches, _ = source.tail(plan(read_from=0, new_from=2))

    assert offsets(batches) == [0, 1, 2, 3]
    assert all(batch.next_offset == batch.records.offsets[-1] + 1 for batch in batches)
    assert 2 in [batch.next_offset for batch in batches]


def test_a_tail_that_starts_at_the_end_says_that_it_is_there(source):
    source.send(7)
    (batch,) = source.tail(plan(1))
    assert (offsets([batch]), batch.next_offset) == ([], 1)


def test_the_end_of_a_partition_lies_past_a_transactions_marker(source):
    source.send(7, 8, in_transaction=True)
    wait_for(lambda: bounds(source.poll()), equals={0: (0, 0, 3)})

    *batches, end = source.tail(plan(0))

    assert (offsets(batches), batches[-1].next_offset) == ([0, 1], 2)
    assert (offsets([end]), end.next_offset) == ([], 3)


@pytest.mark.parametrize("offset", [1, 4], ids=["deleted", "beyond the end"])
def test_an_offset_that_is_gone_interrupts_the_tail_with_no_problem(source, offset):
    source.send(7, 8, 9)
    source.delete_records(2)

    (event,) = source.tail(plan(offset))

    assert event == TailInterrupted(PLAN_ID, event.at, problem=None)
