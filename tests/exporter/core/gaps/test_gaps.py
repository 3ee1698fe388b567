"""How a gap opens, widens and ends, and when there is only a blind spot."""

import pytest

from exporter.core.log.journal import BLOCK_RECORDS
from exporter.model.commands import Acknowledge, PlanMoves
from exporter.model.events import Problem
from exporter.model.settings import REPORTED_FOR
from tests.support.world import ORIGIN, World, receiver, with_7_processed
from tlsync import Changeset


def acknowledge(world):
    world.execute(Acknowledge("crm", "tester", "a test"))
    world.settle()


def with_8_and_9_deleted(*receivers):
    world = with_7_processed(*receivers)
    world.send_chain([8, 9], previous=7)
    world.settle()
    world.kafka.delete_records(before=3)
    world.settle()
    return world


@pytest.mark.parametrize("previous", [5, 12, 13])
def test_a_link_that_contradicts_the_chain_is_inconsistent(previous):
    world = with_7_processed()
    world.send(12, previous)
    world.settle()

    assert world.outlines() == ["inconsistent (7, 12] reached"]


def test_a_conflict_needs_the_sources_own_commit_time():
    world = with_7_processed()
    world.kafka.append(0, world.tick(60), Changeset(ORIGIN, 7, -1, None), size=5)
    world.settle()

    assert (world.gaps(), world.view().duplicates) == ([], 1)


def test_deleting_copies_of_what_it_has_is_no_loss():
    world = with_7_processed()
    world.send(7, 7)
    world.settle()
    world.kafka.delete_records(before=2)
    world.settle()

    assert (world.gaps(), world.blind_spots()) == ([], [])


def test_uncommitted_records_never_seen_count_as_lost_and_the_next_link_identifies_them():
    world = with_7_processed()
    world.send_chain([8, 9], previous=7)
    world.kafka.delete_records(before=3)
    world.settle()
    assert world.outlines() == ["deleted 2 records reached"]

    world.send(12, 9)
    world.settle()
    assert world.outlines() == ["deleted (7, 9] reached"]


def test_a_gap_lists_its_first_thousand_revisions():
    world = with_7_processed()
    world.send_chain(range(8, 1208), previous=7)
    world.settle()
    world.kafka.delete_records(before=1201)
    world.settle()

    assert world.gap().missing == [str(revision) for revision in range(8, 1008)]
    assert world.gap().through == "1207"


@pytest.mark.parametrize(("before_it", "state"), [(500, "reached"), (501, "ahead")])
def test_a_gap_is_reached_by_a_receiver_stalled_within_one_batch(before_it, state):
    world = World()
    world.send_chain(range(1, before_it + 1))
    world.send(900, 800)
    world.wait(200)

    assert world.gap().state == state


def test_a_commit_and_a_deletion_within_one_poll_invent_nothing():
    world = with_7_processed()
    world.send(8, 7)
    world.settle()

    for read in world.poll_round():
        if read == "commits":
            world.commit(2)
            world.kafka.delete_records(before=2)
    world.evaluate()
    world.settle()

    assert world.gaps() == []


def test_an_offset_beyond_the_checkpoint_is_a_gap_only_after_the_grace():
    world = with_7_processed(receiver(has_checkpoint=True, grace=10))
    world.send_chain([8, 9], previous=7)
    world.commit(3)
    world.wait(9, every=1)
    assert world.gaps() == []

    world.wait(5, every=1)
    assert (world.outlines(), world.gap().missing) == (["skipped (7, 9] reached"], ["8", "9"])


def test_a_failed_query_is_unknown_and_never_nothing_processed():
    world = with_7_processed(receiver(has_checkpoint=True))
    world.checkpoints["crm"] = Problem("No connection.")
    world.wait(60)

    assert (world.gaps(), world.receiver().state) == ([], "unknown")


def test_the_senders_checkpoint_decides_a_reset_before_any_link():
    world = with_7_processed()
    world.kafka.recreate()
    world.set_checkpoint(9, name=None)
    world.wait(30)

    assert world.outlines() == ["reset (7, 9] reached"]


@pytest.mark.parametrize(
    ("checks_order", "members", "state"),
    [(True, 1, "withdrawn"), (False, 1, "passed"), (True, 0, "passed")],
)
def test_only_a_commit_made_over_checked_links_withdraws_a_gap(checks_order, members, state):
    world = with_8_and_9_deleted(receiver(checks_order=checks_order))
    world.kafka.groups["crm"].members = members
    world.settle()
    world.commit(world.send(12, 9) + 1)
    world.settle()

    assert world.gap().state == state


def test_sending_again_cannot_repair_a_passed_gap_until_the_checkpoint_is_back():
    world = with_8_and_9_deleted(receiver(checks_order=False, has_checkpoint=True))
    world.commit(world.send(12, 9) + 1)
    world.set_checkpoint(12)
    world.settle()

    world.send_chain([7, 8, 9, 12], previous=12)
    world.settle()
    assert world.gap().state == "passed"

    world.set_checkpoint(7)
    world.wait(30)
    assert world.gap().state == "repaired"


def test_checking_goes_on_from_an_acknowledged_gap():
    world = with_8_and_9_deleted()
    acknowledge(world)
    world.send(12, 9)
    world.restart()
    world.wait(200)
    assert world.outlines() == ["deleted (7, 9] acknowledged"]
    assert "until its checkpoint is 9" in world.receiver().detail

    world.send(15, 14)
    world.settle()
    assert world.outlines()[1:] == ["missing (12, 14] reached"]


def test_acknowledged_records_stay_so_when_a_link_identifies_them():
    world = with_7_processed()
    world.send_chain([8, 9], previous=7)
    world.kafka.delete_records(before=3)
    world.settle()
    acknowledge(world)

    world.send(12, 9)
    world.wait(30)

    assert world.outlines() == ["deleted 2 records acknowledged"]


def with_an_acknowledged_conflict():
    world = World(receiver(has_checkpoint=True))
    world.send_chain([7, 8, 9])
    world.send(8, 7, committed_at=world.now)
    world.settle()
    acknowledge(world)
    return world


def test_an_acknowledged_conflict_stays_so_when_the_checkpoint_runs_ahead_of_the_commit():
    world = with_an_acknowledged_conflict()
    world.send_chain([9, 10], previous=8, committed_at=world.now)
    world.set_checkpoint(10)
    world.wait(30)

    assert world.outlines() == ["conflict (7, 9] acknowledged"]


def test_an_acknowledged_conflict_hides_no_later_one():
    world = with_an_acknowledged_conflict()
    world.send(8, 7, committed_at=world.tick(60))
    world.settle()

    assert world.outlines()[1:] == ["conflict (7, 9] ahead"]


def test_new_data_does_not_repair_the_loss_of_old_data_with_the_same_revisions():
    world = with_8_and_9_deleted()
    world.send_chain([8, 9], previous=7, committed_at=world.now)
    world.settle()

    assert world.gap().ended_at is None


def test_a_chained_backlog_on_a_compacted_topic_is_a_blind_spot():
    world = with_7_processed()
    world.kafka.is_compacted = True
    world.send(8, 7)
    world.settle()
    assert world.blind_spots() == ["compacted"]

    world.commit(2)
    world.settle()
    assert world.blind_spots() == []


def test_a_stall_right_after_a_blind_spot_is_a_suspected_gap_and_no_stop():
    world = World(receiver(stop_on_gap=True))
    world.send(12, 9)
    world.wait(200)

    view = world.receiver()
    assert (view.state, view.stop) == ("stalled", None)
    assert "suspected gap" in view.detail


def test_a_blind_spot_behind_the_receiver_is_warned_of_only_while_it_is_recent():
    world = World(receiver(checks_order=False))
    world.commit(world.send(12, 9) + 1)
    world.settle()
    assert world.blind_spots() == ["baseline"]

    world.wait(REPORTED_FOR + 1, every=100)
    assert world.blind_spots() == []


# Each of these once ended, or never opened, a gap that was due.


def test_a_later_unreadable_record_does_not_end_a_gap():
    world = World(receiver(checks_order=False), partitions=2)
    world.send(7, -1)
    world.send(12, 9)
    world.settle()

    world.send_unreadable(partition=1)
    world.commit(2)
    world.commit(1, partition=1)
    world.settle()

    assert world.outlines() == ["missing (7, 9] passed"]


def test_a_gap_hides_no_blind_spot_elsewhere_in_its_chain():
    world = with_7_processed(receiver(checks_order=False))
    world.send(12, 9)
    world.send_unreadable()
    world.commit(world.send(14, 13) + 1)
    world.settle()

    assert (world.outlines(), world.blind_spots()) == (["missing (7, 9] passed"], ["unreadable"])


def test_a_checkpoint_without_an_origin_shows_that_nothing_of_it_was_processed():
    world = World(receiver(checks_order=False, has_checkpoint=True))
    world.commit(world.send(4, 3) + 1)
    world.set_checkpoint(4)
    world.settle()

    assert world.outlines() == ["missing (-1, 3] passed"]


def test_a_checkpoint_among_lost_changesets_does_not_disprove_a_break_among_them():
    world = with_7_processed(receiver(checks_order=False, has_checkpoint=True))
    world.send(12, 9)
    world.settle()

    world.set_checkpoint(12)
    world.kafka.truncate(to=1)
    world.wait(30)

    assert world.outlines() == ["missing (7, 12] passed"]


def test_a_checkpoint_among_lost_changesets_does_not_disprove_an_earlier_loss():
    world = with_8_and_9_deleted(receiver(checks_order=False, has_checkpoint=True))
    world.send(12, 9)
    world.settle()

    world.set_checkpoint(12)
    world.kafka.recreate()
    world.wait(30)

    assert world.outlines() == ["deleted (7, 12] passed"]


def test_one_origins_link_does_not_explain_what_a_legacy_origin_lost_unseen():
    world = with_7_processed()
    world.commit(world.send(1, None, "old") + 1)
    world.settle()
    world.send(8, 7)
    world.send(2, None, "old")
    world.kafka.delete_records(before=4)
    world.send(9, 8)
    world.send(3, None, "old")
    world.settle()

    assert sorted(world.outlines()) == ["deleted (7, 8] reached", "deleted 2 records reached"]


def test_a_link_in_another_partition_does_not_explain_what_was_deleted_after_it():
    world = World(partitions=2)
    world.send(1, -1)
    world.send(2, 1, partition=1)
    world.kafka.delete_records(before=1, partition=1)
    world.settle()

    assert world.outlines() == ["deleted 1 records reached"]


def test_reading_on_in_one_origin_does_not_vouch_for_anothers_deleted_records():
    world = with_7_processed()
    world.send(1, -1, "b")
    world.send(8, 7)
    world.settle()

    world.kafka.delete_records(before=2)
    world.commit(3)
    world.settle()

    assert world.blind_spots() == ["raced"]


def test_a_commit_read_while_there_is_no_leader_hides_no_deletion():
    world = with_7_processed(receiver(checks_order=False))
    world.send_chain([8, 9], previous=7)
    world.settle()

    world.kafka.partitions[0].has_leader = False
    world.kafka.delete_records(before=2)
    world.commit(3)
    world.settle()
    world.kafka.partitions[0].has_leader = True
    world.settle()

    assert world.blind_spots() == ["raced"]


def test_having_the_identified_changesets_does_not_disprove_the_loss_of_unseen_ones():
    world = with_7_processed(receiver(has_checkpoint=True))
    world.send(8, 7)
    world.settle()

    world.set_checkpoint(8)
    world.send(9, 8)
    world.kafka.delete_records(before=3)
    world.wait(30)

    assert world.outlines() == ["deleted 1 records reached"]


def test_a_link_that_is_passed_at_once_still_identifies_what_was_lost_unseen():
    world = World(receiver(checks_order=False, has_checkpoint=True))
    world.send(3, -1)
    world.kafka.delete_records(before=1)
    world.wait(30)

    world.commit(world.send(4, 3) + 1)
    world.set_checkpoint(4)
    world.wait(10, every=1)

    assert world.outlines() == ["deleted (-1, 3] passed"]


def test_a_legacy_copy_hides_no_loss_behind_it():
    world = World()
    for revision in [3, 4]:
        world.send(revision, None)
    world.settle()

    world.kafka.truncate(to=1)
    for revision in [3, 9]:
        world.send(revision, None)
    world.settle()

    assert world.outlines() == ["deleted (3, 4] ahead"]


def test_a_deleted_link_withdraws_no_gap_for_a_commit_in_another_origin():
    world = with_8_and_9_deleted()
    world.send(12, 9)
    world.settle()

    world.kafka.delete_records(before=4)
    world.commit(world.send(1, -1, "b") + 1)
    world.settle()

    assert world.gap().ended_at is None


# Each of these once stopped a healthy receiver.


def test_a_first_start_allows_for_what_retention_deleted_from_another_partition():
    world = World(partitions=2, started=False)
    world.commit(world.send(3, -1) + 1)
    world.commit(world.send(4, 3, partition=1) + 1, partition=1)
    world.send(5, 4)
    world.kafka.delete_records(before=1, partition=1)

    world.start()
    world.settle()

    assert world.gaps() == []


@pytest.mark.parametrize("is_deleted", [False, True])
def test_a_checkpoint_read_long_before_kafka_answers_is_not_believed(is_deleted):
    world = World(receiver(has_checkpoint=True), started=False)
    world.start()
    world.read_checkpoint()
    world.commit(world.send(3, -1) + 1)
    world.send(4, 3)
    world.set_checkpoint(3)
    world.kafka.delete_records(before=int(is_deleted))
    world.tick(150)

    world.settle()

    assert world.gaps() == []


def test_what_was_committed_unseen_behind_an_acknowledged_gap_is_no_new_gap():
    world = with_8_and_9_deleted(receiver(checks_order=False))
    acknowledge(world)
    world.commit(world.send(12, 9) + 1)
    world.kafka.delete_records(before=4)
    world.send(13, 12)
    world.settle()

    assert world.outlines() == ["deleted (7, 9] acknowledged"]


def test_deleting_an_original_whose_retry_was_read_in_another_partition_is_no_loss():
    world = World(receiver(checks_order=False), partitions=2)
    world.send(1, -1, partition=0)
    world.commit(world.send(1, -1, partition=1) + 1, partition=1)
    world.settle()

    world.kafka.delete_records(before=1, partition=0)
    world.settle()

    assert world.gaps() == []


def test_the_first_copy_of_a_resend_is_no_baseline_to_contradict():
    world = World(receiver(checks_order=False, has_checkpoint=True), started=False)
    world.send(1, 1)
    world.set_checkpoint(1)

    world.start()
    world.wait(30)

    assert world.gaps() == []


def test_a_checkpoint_from_among_unseen_records_leaves_the_rest_of_them_unseen():
    world = with_7_processed(receiver(checks_order=False, has_checkpoint=True))
    world.send_chain([8, 9, 10], previous=7)
    world.commit(4)
    world.kafka.delete_records(before=4)
    world.set_checkpoint(8)
    world.settle()

    world.send(11, 10)
    world.settle()

    assert world.gaps() == []


def test_a_deletion_does_not_hurry_the_verdict_on_a_link_that_is_yet_unread():
    world = World(receiver(checks_order=False), partitions=3)
    world.send(1, -1, partition=0)
    world.commit(1, partition=0)
    world.settle()
    world.commit(world.send(2, 1, partition=0) + 1, partition=0)
    world.commit(world.send(3, 2, partition=1) + 1, partition=1)
    world.send(1, -1, partition=2)
    world.fetch(1)
    world.fetch(2)
    world.kafka.delete_records(before=1, partition=2)

    world.settle()

    assert world.gaps() == []


@pytest.mark.parametrize("is_restarted", [False, True])
def test_a_gap_is_not_reached_by_a_receiver_that_is_behind_the_trimmed_journal(is_restarted):
    world = World(journal_limit=2)
    world.send(7, -1)
    world.commit(1)
    world.settle()
    for revision in range(1, BLOCK_RECORDS + 1):
        world.send(revision, revision - 1 or -1, "b")
    world.settle()
    world.send(12, 9)
    world.settle()
    if is_restarted:
        world.restart()
        world.settle()

    assert world.outlines() == ["missing (7, 9] ahead"]


@pytest.mark.parametrize("copies", [(), (8,), (8, 9)])
def test_a_link_that_passes_over_sent_changesets_repairs_nothing(copies):
    world = with_7_processed()
    world.send_chain([8, 9, 12], previous=7)
    world.settle()
    world.kafka.delete_records(3)
    world.settle()
    world.send_chain([*copies, 15], previous=7)
    world.settle()
    assert world.execute(PlanMoves("crm")).moves == []
    first = world.send(8, 7)
    world.send_chain([9, 12, 15], previous=8)
    world.settle()
    assert [move.to_offset for move in world.execute(PlanMoves("crm")).moves] == [first]


@pytest.mark.parametrize("has_checkpoint", [False, True])
def test_a_receiver_that_takes_such_a_link_has_passed_its_gap(has_checkpoint):
    world = with_7_processed(receiver(has_checkpoint=has_checkpoint))
    world.send_chain([8, 9], previous=7)
    world.settle()
    world.kafka.delete_records(3)
    world.settle()
    world.commit(world.send(15, 7) + 1)
    if has_checkpoint:
        world.set_checkpoint(15)
    world.wait(30)
    assert world.gap().state == "passed"
