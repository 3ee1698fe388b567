from random import Random

import pytest

from exporter.model.clock import MIN_STEP, Clock, Instant

START = 1_800_000_000
HOUR = 3600


class Machine:
    """The two clocks of an operating system."""

    def __init__(self):
        self.uptime, self.wall = 500, START

    def clock(self):
        return Clock(lambda: self.uptime, lambda: self.wall)

    def run(self, seconds):
        self.uptime += seconds
        self.wall += seconds

    def reboot(self, saved, downtime, wall_step=0):
        self.uptime, self.wall = 0, self.wall + downtime + wall_step
        clock = self.clock()
        clock.restore(saved)
        return clock


def test_a_first_run_starts_at_the_wall_time():
    machine = Machine()
    clock = machine.clock()
    machine.run(5)

    assert clock.instant() == Instant(START + 5, wall_offset=0)


@pytest.mark.parametrize("step", [-HOUR, HOUR])
def test_a_step_of_the_wall_clock_changes_only_the_wall_time(step):
    machine = Machine()
    clock = machine.clock()
    earlier = clock.now()
    machine.wall += step
    machine.run(5)

    now = clock.instant()
    assert (now.monotonic, now.wall) == (earlier + 5, machine.wall)
    assert now.to_wall(earlier) == machine.wall - 5


def test_noise_between_the_two_clocks_is_no_step():
    machine = Machine()
    clock = machine.clock()
    machine.wall += MIN_STEP / 2

    assert clock.instant().wall_offset == 0


def test_a_thread_switch_between_reading_the_two_clocks_is_no_step():
    machine = Machine()

    def read_wall_then_pause():
        wall = machine.wall
        machine.run(pause)
        return wall

    pause = 0
    clock = Clock(lambda: machine.uptime, read_wall_then_pause)
    pause = 2

    assert clock.instant() == Instant(START + 2, wall_offset=0)


def test_never_stays_never_in_wall_time():
    now = Instant(START, wall_offset=HOUR)

    assert [now.to_wall(None), now.to_wall(0)] == [None, 0]


@pytest.mark.parametrize("step", [0, -HOUR, HOUR])
def test_a_restart_adds_the_downtime_and_keeps_the_steps_of_the_last_run(step):
    machine = Machine()
    clock = machine.clock()
    machine.wall += step

    clock = machine.reboot(clock.instant(), downtime=60)

    assert clock.instant() == Instant(START + 60, wall_offset=step)


def test_after_a_step_back_between_runs_time_goes_on_from_the_last_save():
    machine = Machine()
    clock = machine.reboot(machine.clock().instant(), downtime=60, wall_step=-HOUR)
    machine.run(5)

    now = clock.instant()
    assert (now.monotonic, now.wall) == (START + 5, machine.wall)


def test_a_step_ahead_between_runs_counts_as_downtime():
    machine = Machine()
    clock = machine.reboot(machine.clock().instant(), downtime=60, wall_step=HOUR)

    assert clock.instant() == Instant(START + 60 + HOUR, wall_offset=0)


@pytest.mark.parametrize(("target", "expected"), [(START + 60, START + 60), (START - 60, START)])
def test_advancing_never_goes_back_and_leaves_the_wall_time_alone(target, expected):
    clock = Machine().clock()

    clock.advance_to(target)

    assert (clock.now(), clock.instant().wall) == (expected, START)


def test_time_never_goes_back_over_random_steps_and_restarts():
    machine, rng = Machine(), Random(0)
    clock = machine.clock()
    last = clock.instant()
    for _ in range(1_000):
        step = rng.choice([0, rng.randint(-HOUR, HOUR)])
        if rng.random() < 0.2:
            clock = machine.reboot(last, rng.randint(0, 60), step)
        else:
            machine.wall += step
        machine.run(1)

        now = clock.instant()
        assert now.monotonic >= last.monotonic + 1
        assert now.wall == machine.wall
        last = now
