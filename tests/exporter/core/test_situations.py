"""The situations that must come out right. "12(9)" is revision 12, previous 9."""

import random

import pytest

from tests.support.world import ORIGIN, World, outline, receiver, with_7_processed


def with_8_and_9_missing():
    world = with_7_processed()
    world.send(12, 9)
    world.settle()
    return world


def test_01_a_broken_link_is_a_gap():
    world = World()
    world.send(7, -1)
    world.send(12, 9)
    world.settle()

    assert outline(world.gap()) == "missing (7, 9] ahead"
    assert world.receiver().state == "gap"
    assert "after 7 through 9" in world.receiver().detail
    assert "revision 12" in world.receiver().detail

    world.commit(1)
    world.settle()
    assert outline(world.gap()) == "missing (7, 9] reached"


def test_02_a_jump_proves_nothing():
    world = World()
    world.send_chain([3, 40, 41, 900])
    world.settle()

    assert (world.gaps(), world.blind_spots()) == ([], [])
    assert world.view().origins[0].received == "900"


def test_03_a_recreated_topic_loses_what_was_waiting():
    world = with_7_processed()
    world.send_chain([8, 9], previous=7)
    world.settle()

    world.kafka.recreate()
    world.settle()
    gap = world.gap()
    assert (outline(gap), gap.missing) == ("reset (7, 9] reached", ["8", "9"])

    world.send(12, 9)
    world.settle()
    assert (world.gap().id, outline(world.gap())) == (gap.id, "reset (7, 9] reached")


@pytest.mark.parametrize("were_seen", [True, False])
def test_04_a_broker_wiped_while_the_sidecar_is_down(were_seen):
    world = with_7_processed()
    world.send_chain([8, 9], previous=7)
    if were_seen:
        world.settle()
    world.stop()
    world.kafka.recreate()
    world.tick(600)

    world.start()
    world.settle()
    assert [gap.missing for gap in world.gaps()] == [["8", "9"]] * were_seen

    world.send(12, 9)
    world.settle()
    assert outline(world.gap()) == "reset (7, 9] reached"
    assert "last commit seen, 10m before" in world.gap().summary


def test_05_a_recreated_topic_with_nothing_waiting_is_a_blind_spot():
    world = with_7_processed()

    world.kafka.recreate()
    world.settle()
    assert (world.gaps(), world.blind_spots()) == ([], ["reset"])

    world.send(8, 7)
    world.settle()
    assert (world.gaps(), world.blind_spots()) == ([], [])
    assert world.view().partitions[0].received == 1


def test_06_deleted_records_are_a_gap_only_for_who_needed_them():
    world = with_7_processed(receiver("crm"), receiver("erp"))
    world.send_chain([8, 9, 10], previous=7)
    world.commit(3, "erp")
    world.settle()

    world.kafka.delete_records(before=3)
    world.settle()

    assert (outline(world.gap()), world.gap().missing) == ("deleted (7, 9] reached", ["8", "9"])
    assert world.receiver().queue.depth == 1
    assert (world.gaps("erp"), world.receiver("erp").state) == ([], "ok")


def test_07_what_only_the_sidecar_missed_is_a_blind_spot():
    world = with_7_processed()
    world.stop()
    world.send_chain([8, 9, 10], previous=7)
    world.commit(3)
    world.kafka.delete_records(before=3)

    world.start()
    world.settle()

    assert world.gaps() == []
    assert set(world.blind_spots()) == {"unseen"}
    assert world.view().blind_spots_total == 1


def test_08_a_first_start_finds_the_gap_that_the_receiver_is_stuck_at():
    world = World(started=False)
    world.send(2, -1)
    world.send_chain([5, 7], previous=4)  # An older break, which the receiver has left behind.
    world.commit(world.send(12, 9))

    world.start()
    world.settle()

    assert outline(world.gap()) == "missing (7, 9] reached"
    assert world.receiver().committed_revisions == {ORIGIN: "7"}


@pytest.mark.parametrize(
    ("checkpoint", "gaps", "blind_spots"),
    [(None, [], ["baseline"]), (9, [], []), (12, [], []), (7, ["missing (7, 9] reached"], [])],
)
def test_09_a_checkpoint_decides_what_came_before_the_oldest_record(checkpoint, gaps, blind_spots):
    world = World(receiver(has_checkpoint=bool(checkpoint)), committed=False, started=False)
    world.send(12, 9)
    if checkpoint:
        world.set_checkpoint(checkpoint)

    world.start()
    world.settle()

    assert (world.outlines(), world.blind_spots()) == (gaps, blind_spots)


def test_10_a_purge_and_a_resend_repair_the_gap():
    world = with_8_and_9_missing()
    opened = world.gap()

    world.kafka.delete_records(before=2)
    world.settle()
    assert outline(world.gap()) == "missing (7, 12] reached"

    for revision, previous in [(7, 12), (8, 7), (9, 8)]:
        world.send(revision, previous)
        world.settle()
        assert world.gap().ended_at is None

    world.send(12, 9)
    world.settle()
    assert (world.gap().id, world.gap().state) == (opened.id, "repaired")


def test_11_a_resend_without_a_purge_leaves_the_gap_open():
    world = with_8_and_9_missing()

    world.send_chain([7, 8, 9, 12], previous=12)
    world.settle()

    assert outline(world.gap()) == "missing (7, 9] reached"
    assert "revision 12 at offset 1 stands in the way" in world.gap().repair


def test_12_a_retry_is_one_duplicate():
    world = with_7_processed()
    world.send(8, 7)
    world.send_chain([8, 9], previous=7)
    world.settle()

    assert (world.view().duplicates, world.gaps()) == (1, [])


def test_13_a_revision_used_again_with_a_later_commit_time_is_a_conflict():
    world = World()
    world.send_chain([7, 8, 9])
    world.send(8, 7, committed_at=world.now)
    world.settle()

    assert outline(world.gap()) == "conflict (7, 9] ahead"
    assert (world.view().conflicts, world.view().duplicates) == (1, 0)


def test_14_each_origin_has_its_own_chain():
    world = World()
    for origin, revision, previous in [("a", 7, -1), ("b", 1, -1), ("a", 8, 7), ("b", 3, 2)]:
        world.send(revision, previous, origin)
    world.send(9, 8, "a")
    world.settle()

    assert (world.gap().origin, outline(world.gap())) == ("b", "missing (1, 2] ahead")


@pytest.mark.parametrize(("withheld", "gaps"), [(None, []), (60, ["missing (59, 60] ahead"])])
def test_15_a_chain_spread_over_partitions_and_read_unevenly(withheld, gaps):
    world, rng = World(partitions=6), random.Random(15)
    for revision in range(1, 121):
        if revision != withheld:
            world.send(revision, revision - 1 or -1, partition=rng.randrange(6))
        world.fetch(rng.choices(range(6), weights=[16, 8, 4, 2, 1, 1])[0], most=1)
        world.poll()
        world.evaluate()
    world.settle()

    assert world.outlines() == gaps
    assert "several partitions" in world.view().warnings[0]


def test_16_reading_on_past_deleted_legacy_messages_passes_the_gap():
    world = World(receiver(has_checkpoint=True))
    for revision in [7, 8, 9, 10]:
        world.send(revision, None)
    world.set_checkpoint(7)
    world.commit(1)
    world.settle()
    assert world.view().unchecked == 4

    world.kafka.delete_records(before=3)
    world.settle()
    world.set_checkpoint(10)
    world.commit(4)
    world.wait(60)

    assert (outline(world.gap()), world.gap().missing) == ("deleted (7, 9] passed", ["8", "9"])


def test_17_a_transaction_marker_is_no_work():
    world = World()
    world.send_chain([7, 8, 9])
    world.kafka.append_marker()
    world.commit(3)
    world.wait(200)

    view = world.receiver()
    assert (view.queue.depth, view.queue.exact, view.state) == (0, True, "ok")


def test_18_an_unreadable_record_is_counted_and_named_in_the_stall():
    world = with_7_processed()
    world.send_unreadable(fault="malformed")
    world.send(8, 7)
    world.wait(200)

    assert world.view().invalid == {"malformed": 1}
    assert world.view().origins[0].received == "8"
    assert (world.gaps(), world.receiver().state) == ([], "stalled")
    assert "offset 1 of partition 0 is unreadable (malformed)" in world.receiver().detail


def test_19_days_of_silence_and_then_one_message_are_ok_throughout():
    world = with_7_processed()
    for _ in range(72):
        world.wait(3600, every=3600)
        assert world.receiver().state == "ok"

    world.send(8, 7)
    world.settle()
    assert world.receiver().state == "ok"


def test_20_the_queue_of_a_group_without_members_grows_until_it_is_absent():
    world = with_7_processed()
    world.kafka.groups["crm"].members = 0
    world.wait(200)
    assert world.receiver().state == "ok"

    for depth, revision in enumerate([8, 9], start=1):
        world.send(revision, revision - 1)
        world.settle()
        assert (world.receiver().queue.depth, world.receiver().state) == (depth, "ok")

    world.wait(130)
    assert world.receiver().state == "absent"


def test_21_a_group_that_does_not_exist_is_found_when_it_appears():
    world = World(committed=False, started=False)
    world.kafka.groups["crm"].members = 0
    world.start()
    world.settle()
    assert world.receiver().state == "unknown"
    assert "The group crm does not exist" in world.receiver().detail

    world.commit(world.send(7, -1) + 1)
    world.settle()
    assert world.receiver().state == "ok"


def test_21_a_topic_that_does_not_exist_is_found_when_it_appears():
    world = World(committed=False, started=False)
    world.kafka.has_topic = False
    world.start()
    world.settle()
    assert (world.receiver().state, world.receiver().queue.depth) == ("unknown", None)
    assert "does not exist" in world.receiver().detail

    world.kafka.recreate()
    world.commit(world.send(7, -1) + 1)
    world.settle()
    assert (world.receiver().state, world.view().changesets) == ("ok", 1)


def test_22_a_partition_without_a_leader_is_unknown_and_holds_up_no_other():
    world = World(partitions=2)
    world.send(1, -1, "b", partition=1)
    world.settle()

    world.kafka.partitions[1].has_leader = False
    world.send_chain([7, 8])
    world.commit(2)
    world.settle()
    view = world.receiver()
    assert (view.state, view.committed_revisions, view.gaps) == ("unknown", {ORIGIN: "8"}, [])

    world.kafka.partitions[1].has_leader = True
    world.settle()
    assert (world.receiver().state, world.gaps()) == ("ok", [])


def test_23_an_offset_moved_back_is_a_rewind():
    world = World()
    world.send_chain([7, 8, 9])
    world.commit(3)
    world.settle()

    world.commit(1)
    world.settle()

    assert (world.receiver().rewinds, world.receiver().queue.depth) == (1, 2)
    assert (world.view().duplicates, world.view().changesets, world.gaps()) == (0, 3, [])


@pytest.mark.parametrize("moment", range(24))
def test_24_a_kill_at_any_moment_loses_no_gap_invents_none_and_counts_nothing_twice(moment):
    world = World()
    steps = [world.poll, lambda: world.fetch(most=1), world.evaluate]
    for revision, previous in [(1, -1), (2, 1), (3, 2), (7, 5), (8, 7), (9, 8)]:
        for step in [lambda link=(revision, previous): world.send(*link), *steps]:
            step()
            if (moment := moment - 1) == -1:
                world.kill()
                world.start()
    world.settle()

    assert outline(world.gap()) == "missing (3, 5] ahead"
    assert (world.view().changesets, world.view().duplicates) == (6, 0)


def test_25_holes_left_by_compaction_are_no_gaps_and_no_queue():
    world = World(receiver(checks_order=False), chained=False, started=False)
    world.kafka.is_compacted = True
    for _ in range(6):
        world.kafka.append(0, world.tick())
    world.kafka.compact([1, 2, 3])
    world.commit(1)

    world.start()
    world.settle()

    assert (world.receiver().queue.depth, world.receiver().queue.exact) == (2, False)
    assert (world.gaps(), world.blind_spots()) == ([], [])


@pytest.mark.parametrize("commit", [None, 2])
def test_26_a_new_cluster_that_holds_the_waiting_revisions_loses_nothing(commit):
    world = with_7_processed()
    world.send_chain([8, 9], previous=7)
    world.settle()

    world.kafka.recreate()
    world.send_chain([5, 7, 8, 9], previous=4)
    if commit:
        world.commit(commit)
    world.poll()
    for _ in range(5):  # No gap may open while the new topic is being read.
        world.evaluate()
        world.fetch(most=1)
    world.settle()

    assert world.gaps() == []


def test_27_a_commit_past_a_later_link_withdraws_the_gap():
    world = with_7_processed()
    world.send_chain([8, 9, 12], previous=7)
    world.settle()
    world.kafka.delete_records(before=3)
    world.settle()
    assert outline(world.gap()) == "deleted (7, 9] reached"

    world.commit(4)
    world.settle()

    assert outline(world.gap()) == "deleted (7, 9] withdrawn"


def test_28_a_link_that_may_point_at_an_unreadable_record_is_a_blind_spot():
    world = with_7_processed(receiver(stop_on_gap=True))
    world.send_unreadable()
    world.send(9, 8)
    world.wait(200)

    assert (world.gaps(), world.blind_spots()) == ([], ["unreadable"])
    assert world.receiver().stop is None


def test_29_a_stall_at_the_first_version_2_message_says_to_upgrade():
    world = World()
    world.send(7, None)
    world.commit(world.send(8, 7))
    world.wait(200)

    assert world.receiver().state == "stalled"
    assert "Upgrade the receiver, or have the sender send version 1" in world.receiver().detail
