"""Two faults at once, where one could hide the other or pass for a loss."""

import pytest

from exporter.model.commands import AnnounceMoves, Move
from tests.exporter.core.test_evidence import count_from_1, unchecked
from tests.support.world import World, receiver, with_7_processed


def replace_7_with_8_unseen(world):
    world.kafka.truncate(to=0)
    world.send(8, 7)


def test_a_log_rewritten_to_its_old_end_and_deleted_while_the_sidecar_is_down_is_no_gap():
    world = with_7_processed()
    world.stop()
    replace_7_with_8_unseen(world)
    world.kafka.delete_records(before=1)
    world.send(9, 8)
    world.start()
    world.settle()

    assert (world.outlines(), world.blind_spots()) == ([], ["truncated"])


@pytest.mark.parametrize(("commit", "blind_spots"), [(1, []), (2, ["truncated"])])
def test_a_commit_beyond_a_truncation_that_grew_back_unseen_may_skip_records(commit, blind_spots):
    world = with_7_processed(unchecked())
    world.send_chain([8, 9], previous=7)
    world.settle()
    world.stop()
    world.commit(commit)
    world.kafka.truncate(to=1)
    world.send_chain([10, 11, 12], previous=9)
    world.start()
    world.settle()

    assert [gap.through for gap in world.gaps()] == ["9"]
    assert world.blind_spots() == blind_spots


@pytest.mark.parametrize("new_leaders", ["none", "before the last start", "once it was empty"])
def test_a_loss_after_an_emptied_log_is_a_gap_where_no_truncation_was_possible(new_leaders):
    world = with_7_processed()
    log = world.kafka.partitions[0]
    log.epoch += new_leaders == "before the last start"
    world.restart()
    world.settle()
    world.kafka.delete_records(before=1)
    world.restart()
    world.settle()
    log.epoch += new_leaders == "once it was empty"
    world.restart()
    world.send(9, 8)
    world.settle()

    assert world.outlines() == ["missing (7, 8] reached"]


def test_a_record_that_replaced_a_truncated_one_and_was_compacted_away_is_not_missing():
    world = with_7_processed()
    world.kafka.is_compacted = True
    world.settle()
    replace_7_with_8_unseen(world)
    world.send(9, 8)
    world.kafka.compact([0])
    world.settle()

    assert world.outlines() == []
    assert "truncated" in world.blind_spots()


@pytest.mark.parametrize(("is_truncated", "spots"), [(True, ["truncated"]), (False, [])])
def test_a_record_gone_from_a_compacted_topic_may_be_truncated_if_the_leader_is_new(
    is_truncated, spots
):
    world = World(chained=False)
    world.kafka.is_compacted = True
    world.kafka.append(0, world.tick())
    world.settle()
    world.stop()
    if is_truncated:
        world.kafka.truncate(to=0)
        world.kafka.append_marker()
    else:
        world.kafka.compact([0])
    world.kafka.append(0, world.tick())
    world.start()
    world.settle()

    assert world.blind_spots() == spots


@pytest.mark.parametrize(("seconds", "spots"), [(1, ["reused"]), (30, [])])
def test_a_checkpoint_that_trailed_a_purge_may_be_of_either_use_of_a_revision(seconds, spots):
    world = World(receiver(has_checkpoint=True))
    world.send_chain([1, 2])
    world.settle()
    world.kafka.delete_records(before=2)
    world.wait(seconds, every=1)
    world.send(1, -1)
    world.send(2, 1, committed_at=world.now)
    world.settle()
    world.set_checkpoint(2)
    world.wait(60)

    assert world.receiver().gaps == []
    assert world.blind_spots() == spots


def test_copies_end_the_loss_of_new_revisions_beyond_a_restarted_counters_conflict():
    world = World(receiver())
    count_from_1(world, [1], "first")
    count_from_1(world, [1, 2], "second")
    world.settle()
    world.kafka.truncate(to=2)
    world.settle()
    world.send_value(2, 1, b"second")
    world.settle()

    assert world.outlines() == ["deleted (1, 2] repaired", "conflict (-1, 1] ahead"]


def test_a_restored_senders_new_changesets_are_no_copies_for_an_idempotent_receiver():
    world = World(unchecked(idempotent=True))
    world.send(1, -1)
    world.send(5, 2)
    world.settle()
    for revision, previous in [(2, 1), (3, 2), (6, 3)]:
        world.send(revision, previous, committed_at=world.now)
    world.commit(5)
    world.settle()

    assert world.outlines() == ["missing (1, 2] passed", "conflict (2, 6] passed"]


def test_a_truncation_found_in_two_steps_hides_no_loss_from_before_a_restart():
    world = World(unchecked())
    count_from_1(world, [1, 2], "first")
    count_from_1(world, [1], "second")
    world.settle()
    world.kafka.truncate(to=1)
    count_from_1(world, [2], "second")
    world.settle()

    assert {revision for gap in world.receiver().gaps for revision in gap.missing} == {"1", "2"}


def test_an_empty_checkpoint_is_a_baseline_though_the_counter_has_restarted():
    world = World(unchecked(has_checkpoint=True), committed=False, started=False)
    count_from_1(world, [1], "first")
    count_from_1(world, [1], "second")
    world.start()
    world.settle()
    world.kafka.delete_records(before=1)
    world.settle()

    assert [(gap.cause, gap.missing) for gap in world.receiver().gaps] == [("deleted", ["1"])]


@pytest.mark.parametrize("is_seen", [True, False])
def test_a_checkpoint_in_later_unseen_records_withdraws_no_gap_without_checked_links(is_seen):
    world = World(unchecked(has_checkpoint=True))
    world.send(1, -1)
    if is_seen:
        world.settle()
    world.send_chain([2, 3], previous=1)
    world.kafka.delete_records(before=3)
    world.settle()
    world.send(4, 3)
    world.commit(4)
    world.set_checkpoint(4)
    world.kafka.delete_records(before=4)
    world.send(5, 4)
    world.settle()

    assert world.outlines() == ["deleted (-1, 4] passed"]


def test_a_lost_copy_of_what_a_receiver_committed_unseen_is_no_gap():
    world = World(unchecked())
    world.send_chain([1, 2, 3])
    world.commit(3)
    world.kafka.delete_records(before=3)
    world.send(1, 3)
    world.send(3, 2)
    world.settle()

    assert world.outlines() == []
    assert "unseen" in world.blind_spots()


def test_a_link_to_a_compacted_record_does_not_name_a_deletion():
    world = World(unchecked(has_checkpoint=True))
    world.kafka.is_compacted = True
    world.send(1, -1, origin="a")
    world.send(2, 1, origin="a")
    world.kafka.delete_records(before=2)
    world.settle()
    world.send_chain([1, 2], origin="b")
    world.kafka.compact([2])
    world.settle()

    assert world.outlines() == ["deleted 2 records reached"]


def test_the_senders_checkpoint_names_a_truncated_changeset_of_an_origin_not_yet_committed():
    world = World(unchecked())
    world.send(1, -1, origin="a")
    world.send(1, -1, origin="b")
    world.settle()
    world.send(2, 1, origin="a")
    world.checkpoints[None] = {"a": 2, "b": 1}
    world.kafka.truncate(to=1)
    world.wait(30)

    assert {(gap.origin, gap.through) for gap in world.receiver().gaps} == {("a", "2"), ("b", "1")}


def with_copies_deleted(idempotent, commit):
    world = World(unchecked(idempotent=idempotent))
    world.send_chain([1, 2, 3])
    world.send_chain([1, 2, 3])
    world.commit(commit)
    world.settle()
    world.kafka.delete_records(before=6)
    world.settle()
    return world


def test_an_idempotent_receiver_that_has_begun_with_copies_needs_the_rest_of_them():
    world = with_copies_deleted(idempotent=True, commit=4)
    assert world.outlines() == ["deleted (1, 3] passed"]

    world.send_chain([2, 3], previous=1)
    world.commit(8)
    world.settle()
    assert world.outlines() == ["deleted (1, 3] repaired"]


def test_copies_that_an_idempotent_receiver_may_have_begun_with_are_a_blind_spot():
    world = with_copies_deleted(idempotent=True, commit=3)
    assert (world.gaps(), world.blind_spots()) == ([], ["copies"])


def test_a_receiver_that_skips_copies_loses_nothing_with_them():
    world = with_copies_deleted(idempotent=False, commit=4)
    assert (world.gaps(), world.blind_spots()) == ([], [])


@pytest.mark.parametrize(("has_8_arrived", "state"), [(True, "reached"), (False, "passed")])
def test_a_receiver_that_goes_back_from_the_copies_has_passed_nothing(has_8_arrived, state):
    """A checkpoint of 8 is its own work only if the topic has carried 8 before its offset."""
    world = with_7_processed(receiver(has_checkpoint=True))
    world.set_checkpoint(7)
    if has_8_arrived:
        world.send(8, 7)
    world.send(12, 9)
    at_12 = world.kafka.partitions[0].end - 1
    world.send_chain([8, 9, 12], previous=7)
    world.settle()
    world.execute(AnnounceMoves("crm", [Move(0, 1, at_12 + 1)], "ann"))
    world.commit(at_12 + 1)
    world.settle()

    world.commit(at_12)  # Its commit has expired, and it has read from the start.
    world.set_checkpoint(8)
    world.settle()

    assert [(gap.through, gap.state) for gap in world.gaps()] == [("9", "repaired"), ("9", state)]
