from msgspec.structs import replace

from exporter.api.history import MAX_SAMPLES, STEP, History
from tests.support.status import status_of
from tests.support.world import World


def recorded(history, world):
    status = status_of(world.view(), at=round(world.now))
    history.record(status)
    return history.view(status, world.now)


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
    history, status = History(), status_of(World().view())
    for second in range(3600):
        history.record(replace(status, at=second))
    times = history.view(status, 0).times
    assert (len(times), times[-1] - times[0]) == (MAX_SAMPLES, 600)

    history.record(replace(status, at=7))
    assert history.view(status, 0).times == [7]
