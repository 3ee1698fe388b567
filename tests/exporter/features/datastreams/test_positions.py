"""Data streams: resuming, and finding a receiver's opaque position."""

import random

import pytest
from msgspec.structs import replace

from exporter.core.log.journal import JournalReader
from exporter.features.datastreams import positions
from exporter.features.datastreams.commands import Reconnect, RecordPosition
from exporter.features.datastreams.feature import SocketSettings
from exporter.features.datastreams.state import POSITION, SOCKET
from exporter.model.commands import CommandRefused
from exporter.model.events import Problem
from tests.support.data_stream_ledger import METADATA, DataStreamLedger, record
from tests.support.data_streams import pos


@pytest.fixture
def stream():
    return DataStreamLedger()


def crm(stream):
    return stream.view().receivers[0]


@pytest.mark.parametrize("is_sent_again", [False, True])
@pytest.mark.parametrize("seed", range(20))
def test_a_resumed_stream_counts_each_record_once(stream, seed, is_sent_again):
    chance = random.Random(seed)
    numbers = [n for n in range(30) for _ in range(chance.choice((1, 1, 4)))]
    trail = [record(number, row) for row, number in enumerate(numbers)]
    sent = 0
    while sent < len(trail):
        step = chance.randint(1, 6)
        stream.receive(*trail[sent : sent + step])
        sent = min(sent + step, len(trail))
        # A service that goes on after a position can only be left at that position's end.
        is_between = sent == len(trail) or numbers[sent] != numbers[sent - 1]
        if (is_sent_again or is_between) and chance.random() < 0.3:
            chance.choice((stream.connect, stream.restart))()
            stream.receive(METADATA)
            shared = [i for i, each in enumerate(trail) if each["pos"] == stream.plan.begin]
            sent = shared[0] if is_sent_again else shared[-1] + 1

    assert (stream.view().changesets, stream.view().duplicates) == (len(trail), 0)


def test_what_the_old_connection_still_had_is_dropped(stream):
    stream.receive(1)
    old = stream.reader
    stream.connect()
    stream.reader = old
    stream.receive(2)
    stream.connect()
    assert (stream.plan.begin, stream.view().changesets) == (pos(1), 1)


def test_a_position_covers_all_that_share_it_and_what_has_none(stream):
    stream.receive(METADATA, 1, 2, record(2, row=1))
    assert stream.settle(at=1) == ("ok", 2)
    assert stream.settle(at=2) == ("ok", 0)
    stream.receive(record(2, row=2), METADATA, 1, {"no": "record"})
    assert stream.settle(20, at=2) == ("ok", 0)
    assert stream.view().duplicates == 1


def test_a_receiver_that_is_always_a_little_ahead_is_ok(stream):
    stream.receive(0)
    stream.settle(at=0)
    for number in range(1, 40):
        stream.receive(number)
        assert stream.settle(at=number + 3)[0] == "ok"


def test_one_that_cannot_be_placed_is_unknown_and_never_stalled(stream):
    stream.receive(1, 2, 3)
    assert stream.settle(60, at=77) == ("unknown", None)
    assert stream.settle(at=1) == ("ok", 2)
    assert stream.settle(6, at=1) == ("stalled", 2)
    assert {stream.settle(at=88)[0] for _ in range(60)} == {"ok", "unknown"}
    assert stream.settle(at=88) == ("unknown", None)
    assert stream.settle(at=3) == ("ok", 0)


def test_one_that_comes_from_before_the_first_record_is_placed_on_arrival(stream):
    stream.receive(100, 101)
    for number in range(70, 100):
        assert stream.settle(at=number) == ("unknown", None)
    stream.settle(11, at=100)
    assert crm(stream).queue.depth == 1


def test_a_position_that_moves_back_is_a_rewind(stream):
    stream.receive(1, 2, 3)
    stream.settle(at=3)
    assert stream.settle(11, at=1) == ("ok", 2)
    assert crm(stream).rewinds == 1


def test_a_position_that_cannot_be_read_is_unknown_after_its_grace(stream):
    stream.receive(1, 2)
    stream.settle(at=1)
    stream.execute(RecordPosition("crm", Problem("the disk is gone."), stream.now))
    assert stream.settle(9) == ("ok", 1)
    assert stream.settle(2) == ("unknown", None)
    assert crm(stream).detail == "Its position cannot be read: the disk is gone."
    assert crm(stream).checkpoint_up is False


def test_no_record_is_searched_twice_for_one_position(stream, monkeypatch):
    stream.receive(*range(3_000))
    stream.settle(at=1_500)
    looked_at, records = [], JournalReader.records

    def counted(*arguments):
        for each in records(*arguments):
            looked_at.append(each.offset)
            yield each

    monkeypatch.setattr(JournalReader, "records", counted)
    monkeypatch.setattr(positions, "MAX_SEARCHED", 500)
    assert stream.settle(100, at=-1) == ("unknown", None)
    searched = [offset for offset in looked_at if offset != 1_501]  # The head of its queue.
    assert sorted(searched) == [offset for offset in range(3_000) if offset != 1_501]


def test_giving_up_the_position_is_a_blind_spot_on_record(stream):
    stream.receive(1, 2)
    stream.settle(at=2)
    with pytest.raises(CommandRefused, match="needs a reason"):
        stream.execute(Reconnect("now", "ana", ""))
    stream.execute(Reconnect("now", "ana", "purged"))
    stream.restart()
    assert stream.plan.begin == "now"
    stream.receive(METADATA, 8, 9)

    assert stream.settle(at=2) == ("ok", 2)
    assert not crm(stream).queue.exact
    assert [spot.reason for spot in stream.view().blind_spots] == ["unseen"]
    assert [(each.action, each.who) for each in stream.view().acts] == [("reconnect", "ana")]
    stream.settle(at=8)
    assert crm(stream).queue.exact


def test_a_new_address_keeps_the_position_and_a_new_name_does_not(stream):
    stream.receive(1, 2)
    stream.settle(at=1)
    stream.settings = replace(stream.settings, topic="wss://other.example/stream/sales")
    stream.restart()
    assert (stream.plan.begin, stream.settle(at=1)) == (pos(2), ("ok", 1))
    stream.features["datastreams"] = SocketSettings("stock", polled=("crm",))
    stream.restart()
    assert (stream.plan.begin, stream.settle(at=1)) == ("earliest", ("unknown", None))


def test_silence_is_not_ended_by_metadata_or_a_new_connection(stream):
    stream.receive(1)
    stream.settle(590, at=1)
    stream.connect()
    stream.receive(METADATA)
    assert SOCKET.of(stream.view()).silent is False
    stream.settle(10, at=1)
    assert SOCKET.of(stream.view()).silent is True
    stream.receive(2)
    assert SOCKET.of(stream.view()).silent is False


@pytest.mark.parametrize(
    ("reports", "is_contested"),
    [
        ("a1 b1 a2 b3 a4", True),
        ("a1 a2 b2 b3 b4", False),  # One takes over.
        ("a1 b1 a2 b1 a3 b1 a4", False),  # One stands by.
    ],
)
def test_two_writers_of_one_position_are_found(reports, is_contested):
    stream = DataStreamLedger(polled=())
    stream.receive(1, 2, 3, 4, 5)
    for instance, number in reports.split():
        stream.report(instance, int(number))
        stream.settle()
    assert (POSITION.of(crm(stream)).has_rival, crm(stream).queue.depth) == (is_contested, 1)
    assert pos(4).encode() not in b"".join(stream.stream.encode().values())
    assert stream.settle(31)[0] == "unknown"
    assert crm(stream).detail == "Its position has not been reported for 32s."
