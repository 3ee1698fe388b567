"""Source times are seconds after T0. Nothing is allowed out of order, unless a test says so."""

import pytest
from msgspec.structs import replace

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
from tests.support.world import World, receiver
from tlsync.change import Change, Load, Op

T0 = 1_799_000_000


def features(**settings):
    return {"changes": (), "watermarks": WatermarkSettings(**settings)}


def changes(partitions=1, **settings):
    stream = {"chained": False, "format": "dataworks", "features": features(**settings)}
    return World(receiver(checks_order=False), partitions=partitions, **stream)


def put(world, *times, partition=0, is_change=True):
    for time in times:
        offset = world.kafka.append(partition, world.tick())
        record = world.kafka.partitions[partition].records[offset]
        record.source_ms, record.is_change = time and (T0 + time) * 1000, is_change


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


def test_it_stays_before_deleted_changes_until_their_loss_is_acknowledged():
    world = changes()
    put(world, 10, 20, 30)
    world.commit(1)
    world.settle()
    world.kafka.delete_records(2)
    world.settle()
    commit_all(world)
    assert before(world) == 10 and seen(world).has_gap
    world.execute(Acknowledge("crm", "ana", "restored by hand"))
    assert before(world) == 30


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


def deliver(world, change, partition=0):
    """The world's records carry no changes, so this one is put into its batch."""
    put(world, change.source_ms, partition=partition)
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
