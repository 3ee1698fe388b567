"""A dead-letter topic is a stream without receivers, which is shown under its receiver."""

import pytest

from exporter.features.dead_letters.feature import DEAD_LETTERS, DeadLetterKind, topic_key
from exporter.model.events import Batch, OffsetPoll, PartitionOffsets, Problem, SourceFailed
from exporter.model.records import Records
from exporter.model.settings import REPORTED_FOR
from tests.support.message_topics import MessageTopics
from tests.support.stored_streams import StoredStreams

KEY = topic_key("orders", "crm")
KIND = ("orders", "java.io.IOException")


class DeadLetterTopic(StoredStreams):
    start = end = 0

    def poll(self):
        bounds = {0: PartitionOffsets(self.start, self.start, self.end)}
        self.apply(KEY, OffsetPoll(self.tick(), self.tick(), bounds, topic_id="a"))

    def receive(self, count, step=1):
        """With a `step` of 2, a transaction marker follows each letter."""
        offsets = list(range(self.end, self.end + count * step, step))
        self.end += count * step
        self.poll()
        records = Records.undecoded(offsets, [round(self.now * 1000)] * count, [10] * count)
        plan_id = self.registry.streams[KEY].tail_plan.id
        self.apply(KEY, Batch(plan_id, 0, records, self.end, self.tick(), {KIND: (count, 0)}))

    def letters(self):
        return DEAD_LETTERS.of(self.view().receivers[0])

    def counts(self):
        return self.letters().total, self.letters().held

    def warnings(self):
        return self.view().receivers[0].warnings


@pytest.fixture
def topic(tmp_path):
    receiver = {"name": "crm", "dead_letter_topic": "orders.dlt"}
    with DeadLetterTopic({"name": "orders", "receivers": [receiver]}, tmp_path) as topic:
        yield topic


def test_nothing_is_known_before_the_first_poll(topic):
    assert (topic.letters().topic, topic.counts()) == ("orders.dlt", (0, None))


def test_only_a_letter_that_arrives_while_the_sidecar_watches_is_warned_of(topic):
    topic.receive(2)
    assert (topic.counts(), topic.letters().last_at, topic.warnings()) == ((2, 2), None, [])
    topic.receive(1)
    assert (topic.counts(), topic.letters().kinds) == ((3, 3), [DeadLetterKind(*KIND, 3)])
    assert topic.letters().last_at == pytest.approx(topic.now, abs=0.001)
    (warning,) = topic.warnings()
    assert warning.startswith("A dead letter arrived in orders.dlt")
    topic.tick(REPORTED_FOR)
    topic.poll()
    assert topic.warnings() == []


def test_deletion_lowers_what_is_held_but_not_the_total_and_is_no_gap(topic):
    topic.receive(5)
    for topic.start, held in ((2, 3), (5, 0)):
        topic.poll()
        assert topic.counts() == (5, held)
    topic.restart()
    topic.poll()
    assert topic.counts() == (5, 0)
    assert (topic.view().receivers[0].gaps, topic.registry.unresolved) == ([], [])


def test_letters_that_the_tail_has_yet_to_read_are_held(topic):
    topic.receive(2)
    topic.end += 3
    topic.poll()
    assert topic.counts() == (2, 5)


def test_more_than_10_000_are_counted_exactly_though_markers_take_offsets(topic):
    for _ in range(6):
        topic.receive(2_000, step=2)
        topic.view()  # Evaluating trims the journal.
    assert topic.counts() == (12_000, 12_000)
    topic.start = 1_000
    topic.poll()
    assert topic.counts() == (12_000, 11_500)


def test_a_missing_topic_holds_nothing_and_is_no_failure(topic):
    topic.tick(3600)
    topic.apply(KEY, SourceFailed(topic.now, Problem("It does not exist."), topic_missing=True))
    assert (topic.counts(), topic.warnings()) == ((0, 0), [])
    topic.receive(1)
    assert topic.counts() == (1, 1)


def test_what_a_stale_source_holds_is_unknown(topic):
    topic.receive(2)
    topic.apply(KEY, SourceFailed(topic.tick(), Problem("Kafka cannot be reached.")))
    assert (topic.counts(), topic.warnings()) == ((2, 2), [])
    topic.tick(31)
    assert topic.counts() == (2, None)
    (warning,) = topic.warnings()
    assert warning.startswith("Its dead letters cannot be counted.")
    assert warning.endswith("Kafka cannot be reached.")
    topic.poll()
    assert (topic.counts(), topic.warnings()) == ((2, 2), [])


def letters_by_group(tmp_path, groups, *letters):
    receivers = [{"name": g, "group": g, "dead_letter_topic": "dlt"} for g in groups]
    with MessageTopics({"name": "s", "receivers": receivers}, tmp_path) as topics:
        topics.settle()
        for headers in letters:
            topics.send("dlt", b"row", headers=[(k, v.encode()) for k, v in headers.items()])
            view = topics.settle()
    return {each.name: (DEAD_LETTERS.of(each), each.warnings) for each in view.receivers}


@pytest.mark.parametrize(
    ("topic", "error"),
    [
        ("__connect.errors.topic", "__connect.errors.exception.class.name"),
        ("kafka_dlt-original-topic", "kafka_dlt-exception-cause-fqcn"),
        ("kafka_dlt-original-topic", "kafka_dlt-key-exception-fqcn"),
        ("kafka_original-topic", "kafka_exception-cause-fqcn"),
        ("kafka_original-topic", "kafka_key-exception-fqcn"),
        ("x-original-topic", "x-exception-fqcn"),
    ],
)
def test_each_spelling_of_the_headers_is_read(tmp_path, topic, error):
    found = letters_by_group(tmp_path, ["crm"], dict(zip((topic, error), KIND, strict=True)))
    assert found["crm"][0].kinds == [DeadLetterKind(*KIND, 1)]


def test_groups_that_share_a_topic_get_their_own_letters(tmp_path):
    spring = {"kafka_dlt-original-consumer-group": "crm"}
    connect = {"__connect.errors.connector.name": "sink"}
    groups = ["crm", "erp", "connect-sink", "connect-other"]
    found = letters_by_group(tmp_path, groups, spring, spring, connect)
    counts = {name: (own.total, own.held, len(warnings)) for name, (own, warnings) in found.items()}
    # A connector's group may have any name, so its letter may be of one that is not connect-NAME.
    assert counts == {
        "crm": (3, 3, 1),
        "erp": (1, 1, 1),
        "connect-sink": (1, 1, 1),
        "connect-other": (0, 0, 0),
    }
