"""One contract for a vault, in its file and in PostgreSQL."""

import os
import random
import sqlite3
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import pytest

from exporter.features.vault import file_tables
from exporter.features.vault.blocks import BlockCodec, BlockRange
from exporter.features.vault.history import read_history
from exporter.features.vault.location import vault_location
from exporter.features.vault.records import KafkaRecord, VaultError, VaultPosition
from exporter.features.vault.settings import VaultSettings
from exporter.features.vault.store import LAST_OFFSET, Generation, VaultBlock, opened
from exporter.features.vault.tables import VaultFull

KEY = "k" * 32


def block(start, end, size=10):
    records = [KafkaRecord(n, n, None, os.urandom(size), []) for n in range(start, end)]
    return VaultBlock(BlockRange(0, 1, start, end), records)


@pytest.fixture
def settings(state):
    return VaultSettings(vault_location(state.location, "or/ders"), max_bytes=200_000, keep=60)


@pytest.fixture
def store(state, settings):
    with state.store() as leader, opened(settings, create=True, term=leader.lease.term) as store:
        store.begin_generation(0, Generation(1, "topic", 0, LAST_OFFSET, 0, None), LAST_OFFSET)
        yield store


only_in_file = pytest.mark.parametrize("state", ["file"], indirect=True)
only_in_postgres = pytest.mark.parametrize(
    "state", [pytest.param("postgres", marks=pytest.mark.server)], indirect=True
)


def offsets(store, start, end):
    return [
        each.offset
        for _, each in read_history(store, 0, VaultPosition(1, start), VaultPosition(1, end))
    ]


@pytest.mark.parametrize("key", [None, KEY])
def test_no_changed_byte_of_a_block_gives_other_records(key):
    codec, (where, records) = BlockCodec(key), block(0, 3)
    data, refused = codec.encode(where, records), 0
    for index in range(len(data)):
        try:
            damaged = data[:index] + bytes([data[index] ^ 4]) + data[index + 1 :]
            assert codec.decode(where, damaged) == records
        except VaultError:
            refused += 1
    assert refused >= len(data) - 2  # The compressor's header has bits that mean nothing.
    with pytest.raises(VaultError, match="damaged"):
        codec.decode(BlockRange(1, 1, 0, 3), data)


def test_a_hole_is_named_and_never_skipped(store):
    store.append([block(0, 5), block(8, 10)])
    assert offsets(store, 2, 5) == [2, 3, 4]
    with pytest.raises(VaultError, match="offsets 5 to 7 of partition 0"):
        offsets(store, 2, 10)
    with pytest.raises(VaultError, match="offsets 10 to 11"):
        offsets(store, 8, 12)


def test_what_is_committed_is_kept_for_a_while_and_again_after_a_rewind(store):
    store.append([block(0, 5), block(5, 10), block(10, 15)])
    store.mark_needed({0: VaultPosition(1, 12)}, now=100)
    store.expire(now=159)
    assert store.records == 15
    store.mark_needed({0: VaultPosition(1, 7)}, now=159)
    store.expire(now=1_000)
    assert (store.records, offsets(store, 5, 15)) == (10, list(range(5, 15)))


def test_when_full_it_drops_what_is_committed_and_then_keeps_the_oldest(store):
    store.append([block(0, 1, 60_000), block(1, 2, 60_000)])
    store.mark_needed({0: VaultPosition(1, 1)}, now=100)
    store.append([block(2, 3, 60_000)])
    with pytest.raises(VaultFull, match=r"raise vault\.max_bytes"):
        store.append([block(3, 4, 90_000)])
    assert offsets(store, 1, 3) == [1, 2]


def test_it_counts_the_offsets_that_its_blocks_cover(store):
    store.append([block(2, 5), block(5, 6), block(9, 14)])
    chance, held = random.Random(1), {*range(2, 6), *range(9, 14)}
    for start, end in ((chance.randrange(16), chance.randrange(16)) for _ in range(100)):
        assert store.count_offsets(0, 1, start, end) == len(held.intersection(range(start, end)))


def test_another_key_is_refused_until_it_is_purged(store, settings):
    store.append([block(0, 5)])
    store.set_unfinished_replay({0: VaultPosition(1, 2)})
    with opened(settings) as other:
        assert (other.records, other.unfinished_replay) == (5, {0: VaultPosition(1, 2)})
    with pytest.raises(VaultError, match="written without a key"):
        opened(replace(settings, secret=KEY))

    settings.location.erase()

    assert not settings.location.exists()


@only_in_postgres
def test_a_former_leader_can_write_nothing(state, store):
    store.append([block(0, 5)])
    state.query("UPDATE leader SET term = term + 1")
    before = state.contents()
    for write in (
        lambda: store.append([block(5, 10)]),
        lambda: store.mark_needed({0: VaultPosition(1, 5)}, now=1),
        lambda: store.expire(now=1_000),
        lambda: store.set_unfinished_replay({0: VaultPosition(1, 2)}),
        lambda: store.begin_generation(0, Generation(2, "new", 0, LAST_OFFSET, 0, None), 5),
    ):
        with pytest.raises(VaultError, match="taken over by another replica"):
            write()
    assert state.contents() == before


@only_in_postgres
def test_a_full_or_newer_database_is_named(state, store, settings):
    tables = {name.rpartition("_")[2]: name for name in state.contents() if "vault" in name}
    with state.full_disk(tables["blocks"]), pytest.raises(VaultFull, match="disk is full"):
        store.append([block(0, 1)])
    assert store.records == 0
    state.query(f"UPDATE {tables['totals']} SET format = 99")
    with pytest.raises(VaultError, match="A later release"):
        opened(settings, create=True)


@only_in_file
def test_it_leaves_room_on_the_disk_for_the_state(store, monkeypatch):
    usage = SimpleNamespace(free=file_tables.DISK_RESERVE)
    monkeypatch.setattr(file_tables.shutil, "disk_usage", lambda _: usage)
    with pytest.raises(VaultFull, match="disk is full"):
        store.append([block(0, 1)])


@only_in_file
def test_a_file_that_it_cannot_read_is_left_as_it_is(store, settings):
    store.close()
    with closing(sqlite3.connect(settings.location.path)) as database:
        database.execute("PRAGMA user_version = 99")
    for content, why in (
        (settings.location.path.read_bytes(), "A later release"),
        (b"x" * 9_999, "damaged"),
    ):
        settings.location.path.write_bytes(content)
        with pytest.raises(VaultError, match=why):
            opened(settings, create=True)
        assert settings.location.path.read_bytes() == content
