"""Source times are seconds after T0. Nothing is allowed out of order, unless a test says so."""

import pytest
from msgspec.structs import replace

from exporter.features.senders.feature import RecordProgress, SenderSettings
from exporter.features.senders.progress import SenderProgress
from exporter.features.watermarks.feature import (
    LATE_CHANGES,
    RecordLoadQuery,
    ReportLoads,
    Vouch,
    WatermarkSettings,
)
from exporter.features.watermarks.loads import LoadSettings
from exporter.features.watermarks.views import COMPLETENESS
from exporter.model.commands import Acknowledge, CommandRefused
from exporter.model.events import Batch, Problem
from exporter.model.settings import REPORTED_FOR
from tests.support.changes import debezium as message
from tests.support.world import World, receiver
from tlsync import debezium
from tlsync.change import Change, Load, Op

T0 = 1_799_000_000
HOUR = 3600


def features(**settings):
    return {"changes": (), "watermarks": WatermarkSettings(**settings)}


def changes(partitions=1, resets_to_latest=True, **settings):
    stream = {"chained": False, "format": "dataworks", "features": features(**settings)}
    crm = receiver(checks_order=False, resets_to_latest=resets_to_latest)
    return World(crm, partitions=partitions, **stream)


def put(world, *times, partition=0, is_change=True, **record):
    for time in times:
        source_ms = time and round((T0 + time) * 1000)
        world.kafka.append(
            partition, world.tick(), source_ms=source_ms, is_change=is_change, **record
        )


def commit_all(world):
    for partition, log in enumerate(world.kafka.partitions):
        world.commit(log.end, partition=partition)


def seen(world):
    world.settle()
    return COMPLETENESS.of(world.receiver())


def before(world):
    """The source time before which the receiver has everything."""
    watermark = seen(world).watermark
    return watermark and round(watermark + 0.001 - T0, 3)


def test_the_time_of_the_last_change_is_not_covered_since_more_may_share_it():
    world = changes()
    put(world, 10, 20, 20, 30)
    world.commit(2)
    assert seen(world).covers(T0 + 19.999) and not seen(world).covers(T0 + 20)
    assert seen(world).held_by == "crm has yet to commit what waits in partition 0."


def test_the_allowed_disorder_is_subtracted_and_a_copy_does_not_lower_it():
    world = changes(disorder=5)
    put(world, 100)
    commit_all(world)
    assert before(world) == 95
    put(world, 97)
    commit_all(world)
    assert (before(world), LATE_CHANGES.of(world.view())) == (95, 0)


def test_a_change_beyond_the_allowed_disorder_is_counted_and_holds_it_until_committed():
    world = changes(disorder=5)
    put(world, 100, 101, 40, 102, 60, 103)
    expected = {1: 40, 3: 60, 6: 98}
    for commit, time in expected.items():
        world.commit(commit)
        assert before(world) == time
    assert LATE_CHANGES.of(world.view()) == 2


def test_more_late_events_than_are_kept_still_hold_it():
    world = changes()
    put(world, 1000, *range(1, 200))
    world.commit(150)
    assert before(world) <= 150


def test_an_idle_partition_moves_only_with_a_heartbeat_that_carries_source_time():
    world = changes(partitions=2)
    put(world, 50)
    commit_all(world)
    assert before(world) is None and "known for partition 1" in seen(world).held_by
    put(world, 10, None, partition=1, is_change=False)
    commit_all(world)
    world.wait(3600, every=25)
    assert before(world) == 10 and "Nothing later has come from partition 1" in seen(world).held_by
    put(world, 60, partition=1, is_change=False)
    assert before(world) == 10
    commit_all(world)
    assert before(world) == 50


def test_the_assumption_moves_an_idle_partition_but_never_a_busy_or_a_queued_one():
    world = changes(partitions=2, idle_after=60)
    world.wait(70)
    put(world, 50)
    commit_all(world)
    assert before(world) == 50
    world.wait(70)
    assert seen(world).is_assumed
    assert world.now - 61 < COMPLETENESS.of(world.receiver()).watermark < world.now - 60
    put(world, 55)
    world.wait(600)
    assert before(world) == 50


def test_a_time_in_the_future_is_not_believed():
    world = changes()
    put(world, 10)
    commit_all(world)
    world.settle()
    put(world, 10**7)
    commit_all(world)
    assert before(world) == 10 and "in the future" in seen(world).held_by
    put(world, 20)
    commit_all(world)
    assert (before(world), LATE_CHANGES.of(world.view())) == (20, 0)


def test_a_rewind_takes_it_back_and_a_restart_does_not():
    world = changes()
    put(world, 10, 20, 30)
    commit_all(world)
    assert before(world) == 30
    world.restart()
    assert COMPLETENESS.of(world.receiver()).watermark is None
    assert before(world) == 30
    world.commit(1)
    assert before(world) == 10


def test_a_tail_that_is_behind_vouches_only_for_what_it_has_read():
    world = changes()
    put(world, 10, 20, 30)
    commit_all(world)
    world.poll()
    world.fetch(most=1)
    world.evaluate()
    shown = COMPLETENESS.of(world.receiver())
    assert shown.watermark == T0 + 9.999 and "sidecar has yet to read" in shown.held_by


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda kafka: setattr(kafka.partitions[0], "has_leader", False), "has no leader"),
        (lambda kafka: setattr(kafka, "is_up", False), "cannot be reached"),
        (lambda kafka: setattr(kafka.groups["crm"], "problem", Problem("No.")), "cannot be read"),
        (lambda kafka: kafka.add_partition(), "known for partition 1"),
        (lambda kafka: kafka.recreate(), "recreated"),
    ],
)
def test_what_cannot_be_seen_is_unknown_with_its_reason(spoil, reason):
    world = changes()
    put(world, 10)
    commit_all(world)
    assert before(world) == 10
    spoil(world.kafka)
    assert before(world) is None and reason in seen(world).held_by


def test_a_stream_of_which_only_offsets_are_read_has_none():
    world = World(chained=False, format="raw", tailed=False, features=features(idle_after=1))
    world.wait(60)
    assert (seen(world).watermark, seen(world).is_measurable) == (None, False)


@pytest.mark.parametrize(("may_skip_survivors", "through"), [(False, 30), (True, 10)])
def test_an_acknowledgement_frees_it_only_of_the_deleted_changes(may_skip_survivors, through):
    world = changes(resets_to_latest=may_skip_survivors)
    put(world, 10, 20, 30)
    world.commit(1)
    world.settle()
    world.kafka.delete_records(2)
    world.settle()
    commit_all(world)
    assert before(world) == 10 and seen(world).has_gap
    world.execute(Acknowledge("crm", "ana", "restored by hand"))
    assert before(world) == through


def test_a_blind_spot_holds_it_for_good_until_a_person_vouches():
    world = changes()
    put(world, 10)
    commit_all(world)
    world.settle()
    with pytest.raises(CommandRefused, match="No blind spot"):
        world.execute(Vouch("crm", "ana", "the counts match"))
    world.stop()
    put(world, 20, 30)
    commit_all(world)
    world.kafka.delete_records(2)
    world.start()
    world.wait(2 * REPORTED_FOR, every=25)
    world.restart()
    assert before(world) == 10 and not world.blind_spots()
    assert "`tlsync vouch orders crm`" in seen(world).held_by
    world.execute(Vouch("crm", "ana", "the counts match"))
    assert before(world) == 30
    assert world.view().acts[-1].reason == "blind spot (unseen): the counts match"


def chain(world, *links, origin="1"):
    for revision, previous in links:
        world.send(revision, previous, origin, committed_at=T0 + revision)


@pytest.mark.parametrize(("format", "expected"), [("tlsync", 7), ("headers", None)])
def test_an_unused_partition_holds_nothing_back_where_all_records_have_one_key(format, expected):
    world = World(partitions=4, format=format, features=features())
    assert before(world) is None
    chain(world, (5, -1), (7, 5))
    commit_all(world)
    assert before(world) == expected
    world.send_unreadable(partition=2)
    assert before(world) is None


def test_it_is_the_least_over_origins_and_a_silent_one_can_be_assumed_idle():
    world = World(features=features(idle_after=60))
    chain(world, (5, -1), origin="quiet")
    chain(world, (10, -1), (20, 10))
    commit_all(world)
    assert before(world) == 5 and "origin quiet" in seen(world).held_by
    world.wait(70)
    chain(world, (30, 20), (40, 30))
    world.commit(4)
    assert before(world) == 30


def test_it_never_passes_a_missing_changeset_though_the_receiver_does():
    world = World(receiver(checks_order=False), features=features(idle_after=1))
    chain(world, (5, -1), (7, 5), (12, 9), (13, 12))
    commit_all(world)
    world.wait(60)
    assert before(world) == 7 and "tlsync recover orders crm" in seen(world).held_by


def test_a_checkpoint_outranks_the_offsets():
    world = World(receiver(has_checkpoint=True), features=features())
    chain(world, (5, -1), (7, 5), (9, 7))
    commit_all(world)
    world.set_checkpoint(7)
    assert before(world) == 7
    world.set_checkpoint(9)
    assert before(world) == 9
    world.checkpoints["crm"] = Problem("The database is down.")
    assert before(world) is None and "database is down" in seen(world).held_by


def test_a_receiver_that_checks_its_links_decides_a_blind_spot_itself():
    world = World(features=features())
    chain(world, (5, -1))
    commit_all(world)
    world.stop()
    chain(world, (7, 5), (9, 7))
    commit_all(world)
    world.kafka.delete_records(2)
    world.start()
    world.settle()
    chain(world, (11, 9))
    commit_all(world)
    world.wait(REPORTED_FOR + 60, every=25)
    assert before(world) == 11


def test_34_a_partition_is_not_idle_while_a_transaction_hides_records():
    world = changes(idle_after=60)
    world.wait(70)
    put(world, hidden := world.now - T0, in_transaction=True)
    world.wait(600)
    assert hidden - 61 < before(world) < hidden and "open transaction" in seen(world).held_by
    world.kafka.end_transaction(abort=True)
    world.wait(80)
    assert before(world) > hidden


def test_35_records_that_it_may_have_begun_after_hold_it_even_once_they_are_deleted():
    settings = {"chained": False, "format": "dataworks", "features": features(idle_after=60)}
    world = World(receiver(), partitions=2, committed=False, started=False, **settings)
    put(world, 10, partition=1)
    put(world, 20)
    world.commit(1)
    world.start()
    world.wait(100)
    assert before(world) is None
    world.kafka.delete_records(1, partition=1)
    world.wait(2 * REPORTED_FOR, every=25)
    assert before(world) is None and "tlsync vouch" in seen(world).held_by


def test_36_the_queued_changesets_of_a_restarted_counter_are_not_taken_for_copies():
    world = World(receiver(checks_order=False), format="headers", features=features(idle_after=60))
    for revision in (1, 2, 3):
        world.commit(world.send_value(revision, revision - 1 or -1, b"old") + 1)
    world.wait(100)
    assert seen(world).is_assumed
    world.send_value(1, -1, b"new")
    world.wait(100)
    assert before(world) is None
    commit_all(world)
    assert seen(world).is_assumed


@pytest.mark.parametrize("chained", [False, True])
def test_41_a_date_that_lay_in_the_future_is_not_believed_once_it_has_passed(chained):
    world = World(features=features()) if chained else changes()
    now = int(world.now - T0)
    for revision, time in enumerate([now - 10, now + HOUR, now - 5]):
        if chained:
            world.send(revision, revision - 1, committed_at=T0 + time)
        else:
            put(world, time)
    world.commit(1)
    world.settle()
    world.tick(2 * HOUR)
    world.restart()
    world.commit(2)
    assert before(world) == now - 10
    world.commit(3)
    assert before(world) == now - 5


def test_a_date_a_little_ahead_proves_nothing_beyond_the_present():
    world = changes()
    put(world, world.now - T0 + 200)
    commit_all(world)
    assert seen(world).watermark < world.now and "in the future" in seen(world).held_by


@pytest.mark.parametrize("has_checkpoint", [False, True])
def test_42_changesets_after_a_step_back_of_the_senders_clock_hold_it(has_checkpoint):
    world = World(receiver(has_checkpoint=has_checkpoint), features=features())
    for revision, time in enumerate([HOUR, 10, 20]):
        world.send(revision, revision - 1, committed_at=T0 + time)
    world.commit(3 if has_checkpoint else 1)
    if has_checkpoint:
        world.set_checkpoint(0)
    assert (before(world), LATE_CHANGES.of(world.view())) == (10, 2)


def test_42_a_step_ahead_counts_only_once_a_source_time_confirms_it():
    world = changes(idle_after=60)
    world.wall_offset = HOUR
    world.wait(100)
    assert world.now - 61 < seen(world).watermark < world.now - 60
    put(world, world.now + HOUR - T0)
    commit_all(world)
    world.wait(100, every=1)
    assert world.now + HOUR - 62 < seen(world).watermark < world.now + HOUR - 60


def test_43_a_lost_changeset_is_not_assumed_away_during_the_senders_grace():
    world = World(features=features(idle_after=2))
    chain(world, (5, -1))
    commit_all(world)
    world.set_checkpoint(5, name=None)
    world.wait(60)
    world.set_checkpoint(6, name=None)
    lost_at = world.now
    for _ in range(20):
        world.wait(1)
        assert seen(world).watermark < lost_at
    assert seen(world).has_gap


def test_a_sender_with_unsent_work_is_not_idle():
    settings = features(idle_after=60, watches_sender=True) | {"senders": SenderSettings(120)}
    world = World(features=settings)
    chain(world, (5, -1))
    commit_all(world)
    world.wait(100)
    world.execute(RecordProgress(jammed_at := world.now, SenderProgress(5, 6)))
    world.wait(600)
    assert seen(world).watermark < jammed_at and "unsent work" in seen(world).held_by

    world.send(6, 5, committed_at=jammed_at)
    world.execute(RecordProgress(world.now, SenderProgress(6, 6)))
    world.evaluate()  # The tail has not read it yet.
    assert COMPLETENESS.of(world.receiver()).watermark < jammed_at
    commit_all(world)
    world.wait(100)
    assert seen(world).watermark > jammed_at + 600


def deliver(world, change, partition=0):
    """The world's records carry no changes, so this one is put into its batch."""
    put(world, change.source_ms and change.source_ms % 1000, partition=partition)
    world.poll()
    for event in world.fetched(partition, 10):
        has_records = isinstance(event, Batch) and event.records
        world.stream.apply(replace(event, changes=[change]) if has_records else event)


def test_mixed_sources_have_no_watermark():
    world = changes()
    deliver(world, Change(Op.INSERT, "orders", "east", 10))
    deliver(world, Change(Op.INSERT, "orders", "west", 20))
    commit_all(world)
    assert before(world) is None and "several source databases" in seen(world).held_by


def test_a_load_is_done_once_the_receiver_has_its_rows_from_every_partition():
    world = changes(partitions=2)
    assert seen(world).full_load.is_done is None
    deliver(world, Change(Op.SNAPSHOT, "orders", load=Load.RUNNING), partition=1)
    deliver(world, Change(Op.SNAPSHOT, "people", load=Load.ALL_DONE))
    world.commit(1)
    assert seen(world).full_load.pending == ["orders", "people"]
    commit_all(world)
    assert seen(world).full_load.is_done


def load_after(world, *events):
    for each in events:
        deliver(world, debezium.decode(each))
    commit_all(world)
    return seen(world).full_load


def test_a_streamed_change_does_not_show_that_an_incremental_snapshot_is_over():
    world = changes()
    assert load_after(world, message(1)).is_done is None
    rows = [message(position, "r", snapshot="incremental") for position in (2, 3)]
    load = load_after(world, *rows, message(4))
    assert load.pending == ["public.orders"] and "tlsync job loaded" in load.detail
    world.execute(ReportLoads("crm", ["public.orders"], True))
    assert seen(world).full_load.is_done


def test_an_incremental_snapshot_after_the_first_load_does_not_undo_that():
    world = changes()
    assert load_after(world, message(1, "r", snapshot="last")).is_done
    assert load_after(world, message(2, "r", snapshot="incremental")).is_done


@pytest.mark.parametrize("row", [{"op": "r"}, {"op": "c", "snapshot": "true"}])
def test_only_a_change_that_is_streamed_after_a_snapshots_rows_ends_it(row):
    world, mysql = changes(), {"connector": "mysql"}
    events = message(1, **mysql), message(5, **row, **mysql), message(2, **mysql)
    load_after(world, *events)
    assert "a new snapshot began" in seen(world).held_by
    world.execute(Vouch("crm", "ana", "I asked for this snapshot"))
    assert load_after(world).is_done is False
    assert load_after(world, message(6, **mysql)).is_done


def test_a_load_is_not_done_while_a_transaction_hides_rows():
    world = changes(partitions=2)
    put(world, None, partition=1, in_transaction=True)
    deliver(world, Change(Op.SNAPSHOT, "orders", load=Load.ALL_DONE))
    world.commit(1)
    assert seen(world).full_load.is_done is False
    world.kafka.end_transaction()
    assert seen(world).full_load.is_done is False
    commit_all(world)
    assert seen(world).full_load.is_done


def test_a_report_outranks_the_query_and_a_failed_query_is_unknown():
    world = changes(loads={"crm": LoadSettings(("Orders", "people", "empty"), has_query=True)})
    assert seen(world).full_load.is_done is None
    world.execute(RecordLoadQuery("crm", {"ORDERS": 1, "people": 0, "other": 0}))
    assert seen(world).full_load.pending == ["empty", "people"]
    world.execute(ReportLoads("crm", ["People", "empty"], True))
    world.restart()
    assert seen(world).full_load.is_done
    world.execute(RecordLoadQuery("crm", Problem("No such table.")))
    assert seen(world).full_load.is_done is None and "No such table" in seen(world).full_load.detail
