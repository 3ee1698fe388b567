import threading
from queue import Queue

import pytest

from exporter.runtime import supervisor as module
from exporter.runtime.supervisor import Supervisor
from exporter.workers import Task
from tests.support.engine import TIMEOUT


class Work:
    """Runs until it is told to stop and `may_end` is set, after failing so many times."""

    def __init__(self, failures=0):
        self._failures, self._runs = failures, Queue()
        self.run_count, self.may_end = 0, threading.Event()
        self.may_end.set()

    def __call__(self, engine, stopping):
        self.run_count += 1
        self._runs.put(stopping)
        if self.run_count <= self._failures:
            raise RuntimeError
        stopping.wait(TIMEOUT)
        self.may_end.wait(TIMEOUT)

    def next_run(self):
        """Returns the event that tells this run to stop."""
        return self._runs.get(timeout=TIMEOUT)


@pytest.fixture
def supervisor(monkeypatch):
    monkeypatch.setattr(module, "FIRST_RETRY_DELAY", 0.001)
    supervisor = Supervisor(engine=None)
    yield supervisor
    finish(supervisor)


def update(supervisor, *tasks):
    supervisor.stop_all_but(tasks)
    supervisor.start(tasks)


def finish(supervisor):
    update(supervisor)
    supervisor.join()


def test_a_worker_that_fails_is_started_again_and_disturbs_no_other(supervisor):
    failing, other = Work(failures=3), Work()
    update(supervisor, Task("other", 1, other), Task("failing", 1, failing))

    stop_events = [failing.next_run() for _ in range(4)] + [other.next_run()]

    assert not any(each.is_set() for each in stop_events)
    finish(supervisor)
    assert (failing.run_count, other.run_count) == (4, 1)


def test_a_worker_that_waits_to_be_started_again_stops_at_once(supervisor, monkeypatch):
    monkeypatch.setattr(module, "FIRST_RETRY_DELAY", 30)
    failing, successor = Work(failures=1), Work()
    update(supervisor, Task("tail", 1, failing))
    failing.next_run()

    update(supervisor, Task("tail", 2, successor))

    successor.next_run()
    assert failing.run_count == 1


def test_a_worker_is_replaced_only_if_its_settings_change(supervisor):
    old = {name: Work() for name in ("same", "changed", "removed")}
    new = {name: Work() for name in ("same", "changed")}
    update(supervisor, *(Task(name, {"topic": "a"}, work) for name, work in old.items()))
    stop_events = {name: work.next_run() for name, work in old.items()}

    same = Task("same", {"topic": "a"}, new["same"])
    update(supervisor, same, Task("changed", {"topic": "b"}, new["changed"]))

    assert not new["changed"].next_run().is_set()
    assert [name for name, each in stop_events.items() if each.is_set()] == ["changed", "removed"]
    finish(supervisor)
    assert new["same"].run_count == 0


@pytest.mark.parametrize("between", [[], [Task("tail", 2, Work())]], ids=["removed", "replaced"])
def test_a_successor_waits_for_all_of_its_predecessors(supervisor, monkeypatch, between):
    monkeypatch.setattr(module, "JOIN_TIMEOUT", 0.1)
    slow, successor = Work(), Work()
    slow.may_end.clear()
    update(supervisor, Task("tail", 1, slow))
    slow.next_run()

    update(supervisor, *between)
    update(supervisor, Task("tail", 1, successor))
    supervisor.join()  # It gives up on workers that do not end.
    assert successor.run_count == 0

    slow.may_end.set()
    assert not successor.next_run().is_set()
    assert not any(task.run.run_count for task in between)
