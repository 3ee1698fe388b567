from exporter.model.commands import Stop
from exporter.model.events import ReportReceived
from tests.support.world import World, receiver
from tlsync.report import Report


def report(world, **fields):
    world.stream.apply(ReportReceived("crm", Report(**fields), world.tick()))
    world.settle()
    return world.receiver()


def test_totals_rise_over_instances_and_their_restarts():
    world = World()
    report(world, instance="a", duplicates=5)
    report(world, instance="a", duplicates=5)
    report(world, instance="b", duplicates=2)
    world.restart()
    report(world, instance="a", duplicates=6)
    assert report(world, instance="b", duplicates=1).report.counts["duplicates"] == 9


def test_the_queue_of_a_silent_instance_is_unknown():
    world = World()
    report(world, instance="a", queue_depth=5)
    assert report(world, instance="b", queue_depth=2).report.queue_depth == 7
    world.wait(40)
    assert world.receiver().report.queue_depth is None


def test_a_reported_checkpoint_counts_for_as_long_as_it_is_reported():
    world = World()
    world.send_chain([7, 8, 9])
    assert report(world, checkpoint={"1": "8"}).committed_revisions == {"1": "8"}
    world.commit(3)
    world.wait(40)
    assert world.receiver().committed_revisions == {"1": "9"}
    assert world.gaps() == []


def test_a_reported_checkpoint_reveals_what_the_offset_skipped():
    world = World()
    world.send_chain([7, 8, 9])
    world.commit(3)
    for _ in range(15):
        world.tick(1)
        report(world, checkpoint={"1": 7})
    assert (world.gap().cause, world.gap().missing) == ("skipped", ["8", "9"])


def test_a_checkpoint_in_a_database_outranks_a_report():
    world = World(receiver(has_checkpoint=True))
    world.send_chain([7, 8])
    world.set_checkpoint(7)
    assert report(world, checkpoint={"1": 8}).committed_revisions == {"1": "7"}


def test_a_stop_is_enforced_once_every_guard_has_obeyed():
    world = World()
    report(world, instance="a")
    world.execute(Stop("crm", "tester", "a test"))
    assert report(world, instance="b", stopped=True).stop.enforcement == "requested, not enforced"
    assert report(world, instance="a", stopped=True).stop.enforcement == "enforced"


def test_a_report_for_a_receiver_that_a_reload_has_removed_is_ignored():
    world = World()
    world.send(1, -1)
    world.settle()
    world.deliver(ReportReceived("removed", Report(instance="a"), world.tick()))
    world.evaluate()

    assert world.receiver().queue.depth == 1
