"""A fault in one ledger must not end the thread that all of them share."""

import shutil
from contextlib import closing
from pathlib import Path

import pytest

from exporter.model.clock import Clock
from exporter.model.commands import Stop
from exporter.runtime.registry import LedgerRegistry
from exporter.storage.store import Store
from tests.support.engine import saved_stop, stream, wiring


@pytest.fixture
def registry(state_file):
    with closing(Store(state_file)) as store:
        yield LedgerRegistry(wiring(stream("a"), stream("b"), features=()), store, Clock())


def test_a_state_that_cannot_be_described_leaves_the_other_streams_shown(registry):
    registry.streams["a"].saved.ledger.log.counters.operations = None
    assert [view.name for view in registry.describe()] == ["a", "b"]
    assert "The ledger of a failed" in registry.recent_crash


def test_a_state_that_cannot_be_encoded_leaves_the_other_streams_saved(registry, state_file):
    counters = registry.streams["a"].saved.ledger.log.counters
    counters.bytes = 2**70
    registry.execute("b", Stop("crm", "ann", "a test"))
    registry.evaluate_and_save()
    assert "The state of a cannot be saved (OverflowError)" in registry.storage_problem
    assert saved_stop(state_file, "b").who == "ann"

    counters.bytes = 1
    registry.execute("a", Stop("crm", "ann", "a test"))
    registry.evaluate_and_save()
    assert registry.storage_problem is None


@pytest.mark.parametrize("suffixes", [[""], ["-wal"], ["", "-wal"]])
def test_a_state_file_that_is_deleted_is_written_again(registry, state_file, suffixes):
    registry.execute("a", Stop("crm", "ann", "before"))
    registry.evaluate_and_save()
    for suffix in suffixes:
        Path(f"{state_file}{suffix}").unlink()
    registry.execute("b", Stop("crm", "bob", "after"))
    registry.evaluate_and_save()

    assert registry.storage_problem is None
    assert [saved_stop(state_file, name).who for name in "ab"] == ["ann", "bob"]


def test_a_state_file_that_is_replaced_is_left_alone_and_reported(registry, state_file):
    state_file.unlink()
    state_file.write_text("restored")
    registry.evaluate_and_save()

    assert "was replaced while in use" in registry.storage_problem
    assert state_file.read_text() == "restored"


def test_a_state_file_whose_folder_is_deleted_is_reported_until_that_is_back(registry, state_file):
    shutil.rmtree(state_file.parent)
    registry.execute("a", Stop("crm", "ann", "a test"))
    registry.evaluate_and_save()
    assert "was deleted, and cannot be written" in registry.storage_problem

    state_file.parent.mkdir()
    registry.evaluate_and_save()
    assert (registry.storage_problem, saved_stop(state_file, "a").who) == (None, "ann")
