"""A fault in one ledger must not end the thread that all of them share."""

from contextlib import closing

import pytest

from exporter.model.clock import Clock
from exporter.runtime.registry import LedgerRegistry
from exporter.storage.store import Store
from tests.support.engine import stream, wiring


@pytest.fixture
def registry(state_file):
    with closing(Store(state_file)) as store:
        yield LedgerRegistry(wiring(stream("a"), stream("b"), features=()), store, Clock())


def test_a_state_that_cannot_be_described_leaves_the_other_streams_shown(registry):
    registry.streams["a"].saved.ledger.log.counters.operations = None
    assert [view.name for view in registry.describe()] == ["a", "b"]
    assert "The ledger of a failed" in registry.recent_crash


def test_a_state_that_cannot_be_encoded_is_a_storage_problem(registry):
    registry.streams["a"].saved.ledger.log.counters.bytes = 2**70
    registry.evaluate_and_save(max_idle=1)
    assert "cannot take the state (OverflowError)" in registry.store.problem
