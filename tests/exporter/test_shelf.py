"""A fault in one ledger must not end the thread that all of them share."""

import time
from contextlib import closing

import pytest

from exporter.model.settings import StreamSettings
from exporter.shelf import Shelf
from exporter.store import Store


@pytest.fixture
def shelf(tmp_path):
    with closing(Store(tmp_path / "state.db")) as store:
        yield Shelf([StreamSettings("a"), StreamSettings("b")], store)


def test_a_state_that_cannot_be_described_leaves_the_other_streams_shown(shelf):
    shelf.ledgers["a"].state.counters.operations = None
    assert [view.name for view in shelf.views(time.time())] == ["a", "b"]
    assert "The ledger of a failed" in shelf.fault(time.time())


def test_a_state_that_cannot_be_packed_is_a_storage_problem(shelf):
    shelf.ledgers["a"].state.counters.bytes = 2**70
    shelf.review_and_save(rest=1)
    assert "cannot take the state (OverflowError)" in shelf.store.problem
