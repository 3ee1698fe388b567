from exporter.model.events import GroupOffsets, OffsetPoll, PartitionOffsets, QueueHead
from tests.support.world import World, receiver


def after(*polls):
    """Each poll gives the log start, read before and after the commit, and that commit."""
    settings = {"format": "raw", "chained": False, "tailed": False, "started": False}
    world = World(receiver(checks_order=False), **settings)
    world.start()
    for start, start_after_commits, commit in polls:
        crm = GroupOffsets(
            {0: commit}, 1, heads={0: QueueHead(max(commit, start_after_commits), 1)}
        )
        bounds = {0: PartitionOffsets(start, start_after_commits, 10)}
        world.stream.apply(OffsetPoll(world.tick(), world.tick(), bounds, {"crm": crm}, "c", "1"))
        world.evaluate()
    return [(gap.cause, gap.records) for gap in world.gaps()], world.blind_spots()


def test_records_deleted_in_mid_poll_are_lost_although_the_head_lies_beyond_them():
    assert after((0, 0, 3), (0, 8, 3), (8, 8, 3)) == ([("deleted", 5)], [])


def test_records_deleted_after_their_commit_are_no_loss():
    assert after((0, 0, 3), (0, 0, 8), (8, 8, 8)) == ([], [])


def test_records_both_committed_and_deleted_between_two_polls_are_a_blind_spot():
    assert after((0, 0, 3), (8, 8, 9)) == ([], ["raced"])
