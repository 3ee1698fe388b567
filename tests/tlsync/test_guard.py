import sqlite3
from contextlib import closing, suppress
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tlsync import Changeset, Gap, Guard, Position, Raced, SqlCheckpoints


class Copy:
    """A receiver that writes down each revision it is let apply."""

    def __init__(self, path=":memory:"):
        self.database = sqlite3.connect(path)
        self.database.execute("CREATE TABLE IF NOT EXISTS applied (revision)")
        self.checkpoints = SqlCheckpoints(self.database, sqlite3.paramstyle)
        self.guard = Guard(self.checkpoints).__enter__()

    def write(self, revision, previous, origin="a", time=None):
        if is_admitted := self.guard.admit(Changeset(origin, revision, previous, time)):
            self.database.execute("INSERT INTO applied VALUES (?)", [revision])
        return is_admitted

    def take(self, *changeset, **more):
        with self.guard.transaction():
            return self.write(*changeset, **more)

    def refusal(self, *changeset, **more):
        with pytest.raises(Gap) as caught:
            self.take(*changeset, **more)
        return caught.value.cause, caught.value.after, caught.value.through

    def applied(self):
        return [revision for (revision,) in self.database.execute("SELECT * FROM applied")]

    def close(self):
        self.database.close()


@pytest.fixture
def copy():
    with closing(Copy()) as copy:
        yield copy


def test_a_gap_is_refused_until_it_is_filled(copy):
    copy.take(7, -1)
    assert copy.refusal(12, 9) == ("missing", 7, 9)
    assert [copy.take(*each) for each in [(7, 12), (8, 7), (9, 8), (12, 9)]] == [0, 1, 1, 1]
    assert copy.applied() == [7, 8, 9, 12]
    assert (copy.guard.report().checkpoint, copy.guard.report().duplicates) == ({"a": "12"}, 1)


def test_each_origin_has_its_own_checkpoint(copy):
    copy.take(7, -1)
    assert copy.refusal(8, 7, origin="b'; --") == ("missing", -1, 7)
    assert copy.take(2**63 - 1, -1, origin="b'; --")
    assert copy.take(8, 7)
    assert copy.checkpoints.load() == {"a": Position(8), "b'; --": Position(2**63 - 1)}


def test_legacy_changesets_are_applied_unchecked_but_only_once(copy):
    assert [copy.take(revision, None) for revision in (7, 12, 9)] == [True, True, False]


def test_a_rollback_takes_the_checkpoint_and_the_report_with_it(copy):
    copy.take(7, -1)
    with pytest.raises(KeyboardInterrupt), copy.guard.transaction():
        copy.write(8, 7)
        copy.write(9, 8)
        assert copy.guard.report().checkpoint == {"a": "7"}
        raise KeyboardInterrupt
    assert copy.guard.report().checkpoint == {"a": "7"}
    assert copy.refusal(9, 8) == ("missing", 7, 8)
    assert copy.take(8, 7)
    assert copy.applied() == [7, 8]


def test_a_changeset_rolled_back_to_a_savepoint_is_no_duplicate(copy):
    with copy.guard.transaction():
        copy.write(7, -1)
        copy.database.execute("SAVEPOINT attempt")
        copy.write(8, 7)
        copy.database.execute("ROLLBACK TO attempt")
        assert copy.write(8, 7)
    assert copy.applied() == [7, 8]


def test_a_commit_that_fails_is_not_reported(copy):
    copy.database.executescript(
        "PRAGMA foreign_keys = ON; CREATE TABLE parent (id PRIMARY KEY);"
        " CREATE TABLE child (id REFERENCES parent DEFERRABLE INITIALLY DEFERRED)"
    )
    with pytest.raises(sqlite3.IntegrityError), copy.guard.transaction():
        copy.write(7, -1)
        copy.database.execute("INSERT INTO child VALUES (1)")
    assert copy.guard.report().checkpoint == {}
    assert copy.take(7, -1)


def test_a_batch_can_keep_what_came_before_its_gap(copy):
    with copy.guard.transaction(), suppress(Gap):
        copy.write(7, -1)
        copy.write(12, 9)
    assert (copy.applied(), copy.guard.report().checkpoint) == ([7], {"a": "7"})


@pytest.mark.parametrize("previous", [-1, 7])
def test_of_two_instances_only_one_writes(tmp_path, monkeypatch, previous):
    with closing(Copy(tmp_path / "db")) as slow, closing(Copy(tmp_path / "db")) as quick:
        if previous == 7:
            quick.take(7, -1)
        load = slow.checkpoints.load

        def load_and_be_overtaken():
            positions = load()
            quick.take(8, previous)
            return positions

        with monkeypatch.context() as patch, pytest.raises(Raced):
            patch.setattr(slow.checkpoints, "load", load_and_be_overtaken)
            slow.take(8, previous)
        assert not slow.take(8, previous)
        assert slow.applied().count(8) == 1


def test_it_goes_past_exactly_what_was_accepted(copy):
    copy.take(7, -1)
    copy.guard.accept("b", 7, 9)
    copy.guard.accept("a", 8, 9)
    assert copy.refusal(12, 9) == ("missing", 7, 9)
    copy.guard.accept("a", 7, 8)
    assert copy.refusal(12, 10) == ("missing", 7, 10)
    assert copy.take(12, 9)
    assert copy.refusal(15, 14) == ("missing", 12, 14)


def test_an_accepted_inconsistent_changeset_is_given_up(copy):
    copy.take(7, -1)
    assert copy.refusal(12, 5) == ("inconsistent", 7, 12)
    copy.guard.accept("a", 7, 12)
    assert [copy.take(12, 5), copy.take(13, 12)] == [False, True]


def test_a_revision_used_again_is_a_conflict_and_no_duplicate(copy):
    for revision, previous, time in [(7, -1, 70), (8, 7, 95), (9, 8, 90)]:
        copy.take(revision, previous, time=time)
    assert not copy.take(8, 7, time=95)
    assert copy.refusal(8, 7, time=200) == ("conflict", 7, 9)
    copy.guard.accept("a", 7, 9)
    assert [copy.take(8, 7, time=200), copy.take(10, 9, time=210)] == [False, True]


@given(
    st.sets(st.integers(0, 100), min_size=1, max_size=8).map(sorted),
    st.lists(st.tuples(st.integers(0, 7), st.booleans()), max_size=40),
)
def test_whatever_arrives_and_fails_the_copy_is_a_prefix_of_what_was_sent(revisions, deliveries):
    links = [(revision, previous) for previous, revision in pairwise([-1, *revisions])]
    with closing(Copy()) as copy:
        for index, fails in deliveries:
            with suppress(Gap, OSError), copy.guard.transaction():
                copy.write(*links[index % len(links)])
                if fails:
                    raise OSError
            assert copy.applied() == revisions[: len(copy.applied())]
        for link in links:
            copy.take(*link)
        assert copy.applied() == revisions


def test_misuse_is_an_error(copy):
    with pytest.raises(RuntimeError, match="belongs inside"):
        copy.write(7, -1)
    with copy.guard.transaction(), pytest.raises(RuntimeError, match="does not nest"):
        copy.take(7, -1)
    with pytest.raises(RuntimeError, match="with guard:"), Guard(copy.checkpoints).transaction():
        pass
    with pytest.raises(ValueError, match="queue_depth"):
        copy.guard.stats.queue(-1)
    with pytest.raises(ValueError, match="one of reconnects"):
        copy.guard.stats.count("reconects")
    with pytest.raises(ValueError, match="table must be"):
        SqlCheckpoints(copy.database, "qmark", table="t; DROP TABLE applied")
    with pytest.raises(ValueError, match="paramstyle must be"):
        SqlCheckpoints(copy.database, "?")


def test_autocommit_is_refused_and_leaves_no_row():
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as database:
        with pytest.raises(ValueError, match="turn autocommit off"):
            SqlCheckpoints(database, sqlite3.paramstyle)
        assert database.execute("SELECT * FROM tlsync_checkpoint").fetchall() == []
