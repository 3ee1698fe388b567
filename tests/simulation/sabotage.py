"""Bugs to inject into the ledger, in memory, each of which the simulation must catch."""

import inspect
import textwrap
from collections.abc import Callable
from contextlib import contextmanager
from typing import NamedTuple

from exporter.core.gaps import moves
from exporter.core.log import chain, tailing
from exporter.core.progress import backlog, checkpoints, commits, losses, queue
from tests.simulation.history import generate, violation


class Sabotage(NamedTuple):
    what: str
    function: Callable
    old: str
    new: str
    seed: int  # A history that has caught it. The test tries this one first, to save time.


SABOTAGES = [
    Sabotage("Take any rising revision as linked", chain.Chain._continues,
             "first.previous in (None, run.highest)", "True", 13),
    Sabotage("Take a revision used again for a copy", chain.Chain._is_newer,
             "time > latest", "False", 74),
    Sabotage("Overlook the deletion of one uncommitted record", losses.record_deletion,
             "if start >", "if start - 1 >", 50),
    Sabotage("Overlook what a recreated topic has lost", losses.LossRecorder.before_reset,
             "max(logs[p].journal_end, logs[p].end)", "0", 5),
    Sabotage("Take a log written again for the old one", tailing._is_same,
             "return False", "return True", 36),
    Sabotage("Believe a broken link before all partitions are read", backlog._noticed_at,
             "partitions > 1", "partitions > 9", 106),
    Sabotage("Call a gap what may be an unreadable record", backlog._never_seen,
             "ranges.overlaps(chain.unobserved_revisions, after, through)", "False", 94),
    Sabotage("Give a trailing checkpoint no grace", checkpoints._rewind_to_trailing_checkpoint,
             " + receiver.settings.grace", " - 1", 28),
    Sabotage("Let any receiver's commit withdraw a gap", commits._apply_runs,
             "if checks_links and has_read_on", "if has_read_on", 3),
    Sabotage("Plan a repair without regard to other origins", moves._complete_offset,
             "not _dropped(receiver, moved) and _is_complete(receiver, partition, moved)", "True",
             331),
    Sabotage("Subtract offsets to find the queue", queue.measure,
             "log.count - count_before", "max(0, log.journal_end - offset)", 0),
    Sabotage("Forget that a loss was acknowledged", backlog.holes_ahead,
             "origin.unacknowledged(holes)", "holes", 292),
]  # fmt: skip


@contextmanager
def sabotaged(sabotage):
    function, original = sabotage.function, sabotage.function.__code__
    source = textwrap.dedent(inspect.getsource(function))
    assert source.count(sabotage.old) == 1, f"{function.__name__} has changed: adapt this sabotage"
    broken = {}
    exec(source.replace(sabotage.old, sabotage.new), function.__globals__, broken)
    function.__code__ = broken[function.__name__].__code__
    try:
        yield
    finally:
        function.__code__ = original


def first_catch(sabotage, seeds):
    """The first seed that shows it, and what that shows."""
    for seed in seeds:
        with sabotaged(sabotage):
            found = violation(generate(seed))
        if found and not violation(generate(seed)):
            return seed, found.kind
    return None
