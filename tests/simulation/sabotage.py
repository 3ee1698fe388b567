"""Bugs to inject at the ledger's seams, each of which the simulation must catch.

A sabotage wraps one method, to alter what goes in or comes out: events, settings, commands,
results, saved state or the clock. None depends on how the core is written.
"""

from collections.abc import Callable
from typing import NamedTuple
from unittest.mock import patch

from msgspec.structs import replace

from exporter.core.ledger import Ledger
from exporter.model.clock import Instant
from exporter.model.commands import Acknowledge, Move, PlanMoves, RecordBrakeResult
from exporter.model.events import Batch, Checkpoint, JournalLost, OffsetPoll
from exporter.model.gaps import Cause, Gap, GapState
from exporter.runtime.stream import Stream
from exporter.storage.store import Store
from tests.simulation.history import generate, violation


class Sabotage(NamedTuple):
    what: str
    seam: tuple[type, str]
    wrapper: Callable  # It is given the sound method, and then that method's arguments.
    kind: str  # Of the histories that can catch it.
    seed: int  # One that has. The test tries it first, to save time.


SABOTAGES = []


def sabotage(owner, method, seed, kind="basic"):
    """Lists a wrapper as a sabotage. Its docstring says what the sidecar is made to do."""

    def add(wrapper):
        SABOTAGES.append(
            Sabotage(wrapper.__doc__.rstrip("."), (owner, method), wrapper, kind, seed)
        )
        return wrapper

    return add


def sabotaged(sabotage):
    sound = getattr(*sabotage.seam)
    return patch.object(*sabotage.seam, lambda *args, **kw: sabotage.wrapper(sound, *args, **kw))


def first_catch(sabotage, seeds):
    """The first seed that shows it, and what that shows."""
    for seed in seeds:
        history = generate(seed, sabotage.kind)
        with sabotaged(sabotage):
            found = violation(history)
        if found and not violation(history):
            return seed, found.kind
    return None


# Events.


def _with_column(event, column, value_of):
    if not isinstance(event, Batch):
        return event
    values = [value_of(record) for record in event.records]
    return replace(event, records=replace(event.records, **{column: values}))


def _with_bounds(event, change):
    if not isinstance(event, OffsetPoll):
        return event
    partitions = {p: bounds and change(p, bounds) for p, bounds in event.partitions.items()}
    return replace(event, partitions=partitions)


@sabotage(Stream, "apply", seed=3)
def ignore_links(apply, stream, event):
    """Take any rising revision as linked."""
    apply(stream, _with_column(event, "previous", lambda record: None))


@sabotage(Stream, "apply", seed=74)
def ignore_commit_times(apply, stream, event):
    """Take a revision used again for a copy."""
    apply(stream, _with_column(event, "commit_times_ms", lambda record: record.changeset and 1))


@sabotage(Stream, "apply", seed=17)
def lower_log_starts(apply, stream, event):
    """Overlook the deletion of one uncommitted record."""
    apply(stream, _with_bounds(event, lambda _, each: replace(each, start=max(0, each.start - 1))))


@sabotage(Stream, "apply", seed=5)
def forget_old_topic(apply, stream, event):
    """Overlook what a recreated topic has lost."""
    known = stream.snapshot.identity.topic_id
    if isinstance(event, OffsetPoll) and known not in (None, event.topic_id):
        apply(stream, JournalLost())
    apply(stream, event)


@sabotage(Stream, "apply", seed=36)
def hide_truncation(apply, stream, event):
    """Overlook that a log has become shorter."""
    ledger = stream.snapshot

    def never_shorter(partition, bounds):
        log = ledger.logs.get(partition) if ledger.identity.topic_id == event.topic_id else None
        return replace(bounds, end=max(bounds.end, log.end if log else 0))

    apply(stream, _with_bounds(event, never_shorter))


@sabotage(Stream, "apply", seed=106)
def antedate_batches(apply, stream, event):
    """Believe a broken link before all partitions are read."""
    apply(stream, replace(event, at=event.at - 3600) if isinstance(event, Batch) else event)


@sabotage(Stream, "apply", seed=169)
def ignore_the_sender(apply, stream, event):
    """Ignore the sender's checkpoint."""
    if not (isinstance(event, Checkpoint) and event.receiver is None):
        apply(stream, event)


@sabotage(Stream, "apply", seed=4, kind="wide")
def ignore_first_values(apply, stream, event):
    """Take a restarted counter for a resend."""
    apply(stream, _with_column(event, "position_hashes", lambda record: None))


@sabotage(Stream, "apply", seed=6303, kind="wide")
def ignore_open_transactions(apply, stream, event):
    """Take the last stable offset for the end of the log."""
    apply(stream, _with_bounds(event, lambda _, each: replace(each, unstable=0)))


# Settings.


def _with_receivers(settings, **changes):
    return replace(settings, receivers=tuple(replace(r, **changes) for r in settings.receivers))


@sabotage(Ledger, "__init__", seed=510)
def give_no_grace(start, ledger, settings, *others):
    """Give a trailing checkpoint no grace."""
    start(ledger, _with_receivers(settings, grace=0), *others)


@sabotage(Ledger, "__init__", seed=3)
def trust_every_receiver(start, ledger, settings, *others):
    """Let any receiver's commit withdraw a gap."""
    start(ledger, _with_receivers(settings, checks_order=True), *others)


@sabotage(Ledger, "__init__", seed=3, kind="wide")
def wait_for_no_late_record(start, ledger, settings, *others):
    """Believe a broken link before a late record can have come."""
    start(ledger, replace(settings, late_after=0), *others)


@sabotage(Ledger, "__init__", seed=350, kind="wide")
def trust_every_copy(start, ledger, settings, *others):
    """Let copies repair a gap that any receiver has passed."""
    start(ledger, _with_receivers(settings, idempotent=True), *others)


# Commands and results.


@sabotage(Stream, "execute", seed=10)
def move_to_the_end(execute, stream, command, now):
    """Plan a repair that skips the whole backlog."""
    result = execute(stream, command, now)
    if not isinstance(command, PlanMoves):
        return result
    moves = [Move(partition, None, log.end) for partition, log in stream.snapshot.logs.items()]
    return replace(result, moves=moves, obstacle=None)


@sabotage(Stream, "execute", seed=292)
def only_close_the_gap(execute, stream, command, now):
    """Forget that a loss was acknowledged."""
    if not isinstance(command, Acknowledge):
        return execute(stream, command, now)
    gaps = stream.saved.ledger.gaps[command.receiver].open
    gaps[:] = [gap for gap in gaps if gap.id != command.gap_id]
    return [command.gap_id]


@sabotage(Ledger, "snapshot", seed=0)
def subtract_offsets(snapshot, ledger):
    """Subtract offsets to find the queue."""
    sound, receivers = snapshot(ledger), {}
    for name, each in sound.receivers.items():
        depth = sum(max(0, sound.logs[p].end - start) for p, start in each.queue_starts.items())
        receivers[name] = replace(each, queue=replace(each.queue, depth=depth))
    return replace(sound, receivers=receivers)


@sabotage(Ledger, "snapshot", seed=5)
def show_blind_spots_as_gaps(snapshot, ledger):
    """Call a gap what the sidecar could not see."""
    sound, receivers = snapshot(ledger), {}
    for name, each in sound.receivers.items():
        gaps = [
            Gap(spot.key, spot.origin, Cause.MISSING, GapState.AHEAD, 0, spot.after, spot.through)
            for spot in each.blind_spots
        ]
        receivers[name] = replace(each, gaps=[*each.gaps, *gaps])
    return replace(sound, receivers=receivers)


@sabotage(Stream, "execute", seed=201, kind="wide")
def ignore_brake_failures(execute, stream, command, now):
    """Take a brake that failed for one that worked."""
    is_result = isinstance(command, RecordBrakeResult)
    return execute(stream, replace(command, error=None) if is_result else command, now)


@sabotage(Stream, "evaluate", seed=467, kind="wide")
def always_stop(evaluate, stream, now, may_stop=True):
    """Stop a receiver while another sidecar has the state."""
    evaluate(stream, now, may_stop=True)


# Saved state and the clock.


@sabotage(Store, "open", seed=138, kind="wide")
def lose_holds(open_file, store):
    """Lose a hold at a restart."""
    streams = open_file(store)
    for each in streams.values():
        each.ledger.control.held_until = 0
    return streams


@sabotage(Ledger, "__init__", seed=36, kind="wide")
def lose_stops(start, ledger, settings, state, *others):
    """Lose a stop at a restart or a reload."""
    for stops in state.control.stops.values():
        stops.resume()
    start(ledger, settings, state, *others)


@sabotage(Store, "save", seed=4, kind="wide")
def save_stops_once(save, store, streams, *others):
    """Engage a brake for a stop that is not saved."""
    first = vars(store).setdefault("first_saved", {})
    for name, each in streams.items():
        each.parts["control"] = first.setdefault(name, each.parts["control"])
    return save(store, streams, *others)


@sabotage(Stream, "evaluate", seed=72, kind="wide")
def use_wall_clock(evaluate, stream, now, may_stop=True):
    """Order events by the wall clock."""
    evaluate(stream, Instant(now.wall), may_stop)
