"""Origins that come and go with the library's senders, and what their reports prove."""

import random

import pytest

from exporter.core.log.topic import MAX_ORIGINS
from exporter.features.senders.routes import committed_by_all
from exporter.features.senders.views import INSTANCES
from exporter.features.watermarks.views import COMPLETENESS
from exporter.model.commands import Acknowledge
from tests.support.instances import Consumer, Instance, headers_world, run
from tests.support.world import receiver

both_receivers = pytest.mark.parametrize("is_guarded", [False, True])


def begin(is_guarded=False, is_outbox=False, **settings):
    world = headers_world(**settings)
    crm, shop = Consumer(world, is_guarded=is_guarded), Instance(world, is_outbox)
    shop.report()
    shop.send(3)
    run(world, 5, crm.read, shop.report)
    return world, crm, shop


def named(world):
    return [(gap.origin, gap.after, gap.through) for gap in world.receiver().gaps]


def origins(world):
    return [each.origin for each in world.view().origins]


def watermark(world):
    return COMPLETENESS.of(world.receiver()).watermark


@both_receivers
@pytest.mark.parametrize("closed", [False, True])
def test_the_last_records_of_a_chain_and_a_whole_chain_are_named(is_guarded, closed):
    world, crm, shop = begin(is_guarded, partitions=2)
    shop.send(2, arrives=False)
    shop.send(4, partition=1, arrives=False)
    shop.report(closed=closed)
    run(world, 25, crm.read)
    assert world.gaps() == []
    world.restart()
    run(world, 45, crm.read)
    assert named(world) == [(shop.origin(0), "3", "5"), (shop.origin(1), "-1", "4")]
    run(world, 3_600, crm.read, Instance(world).report, every=100)
    assert len(named(world)) == 2, "An origin with a gap is not retired."


def test_the_first_records_of_a_new_chain_are_named_on_a_topic_with_a_past():
    world = headers_world(started=False)
    old = Instance(world)
    old.send(1_500)
    crm = Consumer(world)
    crm.read()
    world.start()
    run(world, 15, crm.read)
    shop = Instance(world)
    shop.report()
    shop.send(2, arrives=False)
    shop.send(1)
    run(world, 40, shop.report)
    assert named(world) == [(shop.origin(), "-1", "2")]


@both_receivers
def test_a_chain_that_ended_before_the_sidecars_view_is_no_loss(is_guarded):
    world = headers_world(started=False)
    crm, idle, busy = Consumer(world, is_guarded=is_guarded), Instance(world), Instance(world)
    idle.send(5)
    busy.send(1_500)
    crm.read()
    world.start()
    run(world, 120, crm.read, idle.report, busy.report)
    assert (world.gaps(), world.blind_spots()) == ([], [])
    assert watermark(world) > world.now - 10
    idle.send()
    run(world, 60, crm.read, idle.report, busy.report)
    assert world.gaps() == []


@both_receivers
@pytest.mark.parametrize("partitions", [1, 3])
@pytest.mark.parametrize("later", [0, 2])
@pytest.mark.parametrize(("delay", "gaps"), [(20, []), (90, ["repaired"])])
def test_a_failed_record_that_is_sent_again_is_no_gap(is_guarded, partitions, later, delay, gaps):
    world, crm, shop = begin(is_guarded, partitions=partitions)
    shop.send(arrives=False)
    shop.send(later)
    run(world, delay, crm.read, shop.report)
    shop.send(replaces=[4])
    run(world, 120, crm.read, shop.report)
    world.restart()
    run(world, 60, crm.read, shop.report)
    assert [gap.state for gap in world.gaps()] == gaps
    assert (world.receiver().state, world.blind_spots()) == ("ok", [])
    assert len(crm.applied) == 4 + later


def test_the_grace_for_a_report_begins_when_kafka_is_back():
    world, crm, shop = begin()
    world.kafka.is_up = False
    shop.send(arrives=False)
    run(world, 400, shop.report)
    world.kafka.is_up = True
    run(world, 15, shop.report)
    shop.send(replaces=[4])
    run(world, 120, crm.read, shop.report)
    assert world.gaps() == []


def test_what_an_under_replicated_partition_may_hide_is_a_gap_only_once_it_is_in_sync():
    world, crm, shop = begin()
    world.kafka.partitions[0].in_sync = 1
    shop.send(2, arrives=False)
    shop.report(closed=True)
    run(world, 1_000, crm.read, Instance(world).report, every=20)
    assert (world.gaps(), world.blind_spots()) == ([], ["unsent"])
    world.kafka.partitions[0].in_sync = 2
    run(world, 5, crm.read)
    assert named(world) == [(shop.origin(), "3", "5")]


@both_receivers
@pytest.mark.parametrize("is_alive", [False, True])
def test_a_truncation_is_named_beyond_what_the_tail_had_read(is_guarded, is_alive):
    world, crm, shop = begin(is_guarded, partitions=2)
    shop.send(2)
    world.settle()
    shop.send(2)
    shop.report()
    world.kafka.truncate(3)
    run(world, 90, crm.read, *[shop.report] * is_alive)
    assert named(world) == [(shop.origin(), "3", "7")]


def test_a_sender_that_came_and_went_unseen_is_not_explained_away_by_the_others():
    world, crm, shop = begin()
    world.stop()
    Instance(world).send(5)
    world.kafka.delete_records(8)
    shop.send()
    world.start()
    run(world, 1_200, shop.report, every=20)
    assert world.outlines() == ["deleted 5 records reached"]
    world.execute(Acknowledge("crm", "me", "loaded by hand"))
    run(world, 60, crm.read, shop.report)
    assert world.receiver().state == "ok"


def test_the_blind_spot_of_a_truncation_ends_though_a_sender_has_crashed():
    world, crm, _ = begin()
    Instance(world).send()
    run(world, 5, crm.read)
    world.kafka.recreate()
    shop = Instance(world)
    run(world, 60, shop.send, crm.read, shop.report)
    assert world.blind_spots() == ["reset", "out_of_range"]
    run(world, 1_600, crm.read, shop.report, every=50)
    assert (world.gaps(), world.blind_spots()) == ([], [])


def test_reports_move_the_watermark_on_idle_partitions_and_only_past_what_is_applied():
    world, crm, shop = begin(partitions=3)
    run(world, 100, crm.read, shop.report)
    assert watermark(world) > world.now - 1
    sent_at = world.now
    shop.send(partition=2)
    run(world, 20, shop.report)
    assert (watermark(world) or 0) <= sent_at
    run(world, 5, crm.read, shop.report)
    assert watermark(world) > world.now - 1
    sent_at = world.now
    shop.send(arrives=False)
    run(world, 120, crm.read, shop.report)
    assert watermark(world) <= sent_at


@pytest.mark.parametrize(
    ("closed", "is_outbox", "held_for"), [(1, 0, 0), (0, 0, 600), (0, 1, 2_000)]
)
def test_a_sender_that_has_gone_holds_the_watermark_while_it_may_send(closed, is_outbox, held_for):
    world, crm, old = begin(is_outbox=is_outbox)
    old.report(closed=bool(closed))
    ended_at, new = world.now, Instance(world)
    run(world, held_for - 20, crm.read, new.report, every=20)
    assert (watermark(world) <= ended_at) == bool(held_for)
    run(world, 40, crm.read, new.report)
    assert (watermark(world) > world.now - 1) == (not is_outbox)
    assert any("relay of" in each for each in world.view().warnings) == bool(is_outbox)


def test_a_sender_that_kafka_takes_nothing_from_fails_health():
    world, _, shop = begin()
    run(world, 5, lambda: shop.report(stalled_seconds=130))
    assert f"The sender {shop.name} has had a record for 2" in world.view().failure
    run(world, 5, shop.report)
    assert world.view().failure is None


@both_receivers
@pytest.mark.parametrize("ending", ["closed", "crashed", "unreported"])
def test_deployments_stay_within_the_limits(is_guarded, ending):
    world = headers_world(partitions=40)
    crm = Consumer(world, is_guarded=is_guarded)
    for _ in range(32):
        shop = Instance(world)
        for partition in range(40):
            shop.send(2, partition)
        if ending != "unreported":
            shop.report(closed=ending == "closed")
        run(world, 3_600, crm.read, every=3_600)
    assert len(crm.checkpoint) > MAX_ORIGINS
    assert len(origins(world)) <= (520 if ending == "unreported" else 80)
    assert (world.gaps(), world.view().unchecked) == ([], 0)
    assert len(world.stream.snapshot.receivers["crm"].origins) == len(origins(world))
    shop.send(arrives=False)
    shop.send()
    run(world, 40, crm.read)
    assert named(world) == [(shop.origin(), "2", "3")]


def retired_with_one_reader(is_guarded=False):
    world, crm, old = begin(is_guarded)
    new = Instance(world)
    run(world, 700, crm.read, new.report, every=50)
    assert origins(world) == []
    return world, crm, old


def test_an_origin_is_not_retired_while_a_receiver_has_yet_to_read_it():
    world = headers_world(receiver("crm", checks_order=None), receiver("erp", checks_order=None))
    old, new = Instance(world), Instance(world)
    old.send(3)
    old.report(closed=True)
    run(world, 900, Consumer(world).read, new.report, every=50)
    assert origins(world) == [old.origin()]
    run(world, 5, Consumer(world, "erp").read, new.report)
    assert origins(world) == []
    assert [(each.name, each.state) for each in INSTANCES.of(world.view())] == [
        (new.name, "reporting")
    ]


@both_receivers
def test_a_retired_sender_that_comes_back_is_no_gap_and_is_checked_again(is_guarded):
    world, crm, old = retired_with_one_reader(is_guarded)
    run(world, 60, crm.read, old.report)
    old.send()
    run(world, 60, crm.read, old.report)
    assert world.gaps() == []
    old.send(arrives=False)
    run(world, 70, crm.read, old.report)
    assert named(world) == [(old.origin(), "4", "5")]


def test_the_deletion_of_retired_records_is_a_gap_only_for_a_receiver_that_lacks_them():
    world, _, _ = retired_with_one_reader()
    world.add_receiver(receiver("erp", checks_order=None), commit=1)
    world.commit(0)
    world.settle()
    world.kafka.delete_records(3)
    run(world, 40)
    assert (world.outlines("crm"), world.outlines("erp")) == ([], ["deleted 2 records reached"])


def test_an_outbox_may_trim_only_what_every_receiver_has_with_no_hole_before_it():
    world = headers_world(receiver("crm", checks_order=None), receiver("erp", checks_order=None))
    shop, crm, erp = Instance(world, is_outbox=True), Consumer(world), Consumer(world, "erp")

    def committed(*actions):
        run(world, 5, *actions)
        return committed_by_all([world.stream.snapshot], [shop.origin()]).get(shop.origin())

    shop.send(3)
    assert committed(crm.read) is None
    assert committed(erp.read) == "3"
    shop.send(arrives=False)
    shop.send(2)
    assert committed(crm.read, erp.read) == "3"


def play(seed, loses):
    """Senders start, send, crash and close, while the sidecar restarts and partitions are added."""
    chance = random.Random(seed)
    world = headers_world(partitions=chance.choice([1, 3]))
    crm = Consumer(world, is_guarded=chance.random() < 0.5)
    senders, lost, kafka = [], set(), world.kafka
    for _ in range(120):
        world.tick(chance.choice([0.1, 1, 1, 5, 5, 25, 300]))
        step, partition = chance.random(), chance.randrange(len(kafka.partitions))
        if step < 0.1 or not senders:
            senders.append(Instance(world))
            senders[-1].report()
        elif step < 0.18:
            sender = senders.pop(chance.randrange(len(senders)))
            if chance.random() < 0.5:
                sender.report(closed=True)
        elif step < 0.2 and len(kafka.partitions) < 5:
            kafka.add_partition()
        elif step < 0.25:
            world.kill() if chance.random() < 0.5 else world.stop()
            world.start()
        elif step < 0.3:
            world.settle()  # What follows unseen records would only be a blind spot.
            kafka.delete_records(kafka.groups["crm"].commits.get(partition, 0), partition)
        elif step < 0.35:
            sender = chance.choice(senders)
            sender.send(partition=partition, arrives=False)
            revision = sender.revisions[partition]
            if loses and chance.random() < 0.3:
                lost.add((sender.origin(partition), revision))
                run(world, 5, sender.report)
            else:
                sender.send(chance.randrange(2), partition)
                sender.send(partition=partition, replaces=[revision])
                world.settle()
        else:
            chance.choice(senders).send(chance.randint(1, 3), partition)
        for action in (crm.read, *(each.report for each in senders), world.settle):
            if chance.random() < 0.7:
                action()
    run(world, 120, crm.read, *(each.report for each in senders))
    return world, lost


@pytest.mark.parametrize("loses", [False, True])
def test_seeded_histories_name_every_loss_and_nothing_else(loses, sample):
    for seed in sample(range(20)):
        world, lost = play(seed, loses)
        gaps = [(gap.origin, int(gap.after), int(gap.through)) for gap in world.gaps()]
        spots = [
            (s.origin, int(s.after), int(s.through)) for s in world.view().blind_spots if s.origin
        ]
        for origin, after, through in gaps:
            assert any(o == origin and after < r <= through for o, r in lost), seed
        for origin, revision in lost:
            assert any(o == origin and a < revision <= t for o, a, t in gaps + spots), seed
