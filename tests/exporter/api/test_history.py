from msgspec.structs import replace

from exporter.api.history import KEPT, STEP, History
from tests.support.world import World
from tests.support.status import status_of


def recorded(history, world):
    snapshot = status_of(world.view(), at=round(world.now))
    history.record(snapshot)
    return history.view(snapshot, world.now)


def test_queue_rate_and_gap_with_an_outage_as_unknown():
    history, world = History(), World()
    recorded(history, world)
    world.send_chain(range(1, 11))
    world.wait(STEP)
    recorded(history, world)
    world.send(20, 15)
    world.wait(STEP)
    world.settle()
    recorded(history, world)
    world.kafka.is_up = False
    world.wait(60)

    (stream,) = recorded(history, world).streams

    assert stream.rate == [None, 2, 0.2, None]
    assert stream.receivers[0].queue == [0, 10, 11, None]
    assert stream.receivers[0].gap == [False, False, True, True]


def test_it_keeps_ten_minutes_and_starts_again_if_the_clock_is_set_back():
    history, snapshot = History(), status_of(World().view())
    for second in range(3600):
        history.record(replace(snapshot, at=second))
    times = history.view(snapshot, 0).times
    assert (len(times), times[-1] - times[0]) == (KEPT, 600)

    history.record(replace(snapshot, at=7))
    assert history.view(snapshot, 0).times == [7]
