import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.simulation.__main__ import main
from tests.simulation.history import describe, generate, play, shorten, violation
from tests.simulation.oracle import Violation
from tests.simulation.outcomes import SEEDS, golden_lines
from tests.simulation.sabotage import SABOTAGES, first_catch, sabotaged
from tests.simulation.steps.engine import step_clock

SHARES = 4
ONCE_FAILED = [5138, 24514, 38306, 38714, 39692, 40943, 42269, 47188, 55112, 63469, 69942, 91575]
ONCE_FAILED += [
    65728,
    70244,
    73872,
    88248,
    704777,
    708266,
    729423,
    735087,
    735506,
    850629,
    879720,
    889759,
]
ONCE_FAILED += [747880, 808616, 812074, 814635, 825380, 840358, 866069, 874057]
ONCE_FAILED += [1015339, 1027386, 1029343, 1032344, 1039708, 1044838]
ONCE_FAILED += [2000428, 2002790, 2004495, 2008412, 2008734, 2019405, 2019643, 2021341, 2022398]
ONCE_FAILED += [2031809, 2038824, 2043520, 2044565, 2044927, 2050962]
WIDE_SEEDS = [*range(400), *ONCE_FAILED]


@pytest.mark.parametrize("share", range(SHARES))
def test_the_ledger_is_right_in_random_histories_and_has_the_golden_outcomes(share, sample):
    golden = golden_lines()
    for seed in sample(SEEDS[share::SHARES]):
        history = generate(seed)
        try:
            oracle = play(history)
        except Violation:
            pytest.fail(f"Seed {seed}: {describe(shorten(history))}")
        assert oracle.outcome.line(seed) == golden[seed], describe(history)


@pytest.mark.parametrize("share", range(SHARES))
def test_the_sidecar_is_right_in_wide_histories(share, sample):
    for seed in sample(WIDE_SEEDS[share::SHARES]):
        if violation(history := generate(seed, "wide")):
            pytest.fail(f"Seed {seed}: {describe(shorten(history))}")


def test_42_steps_of_the_wall_clock_change_no_gap_and_no_stop(sample):
    histories = (generate(seed, "wide") for seed in WIDE_SEEDS)
    stepping = [each for each in histories if step_clock in dict(each.steps)]
    stops = []
    for history in sample(stepping):
        steady = history._replace(setup=history.setup._replace(has_true_clock=True))
        found, right = play(history).outcome, play(steady).outcome
        assert (found.gap_changes, found.stops) == (right.gap_changes, right.stops), describe(
            history
        )
        stops += found.stops
    assert stops


@pytest.mark.parametrize("sabotage", SABOTAGES, ids=lambda each: each.what)
def test_a_broken_ledger_is_caught(sabotage):
    caught = first_catch(sabotage, [sabotage.seed, *range(1_000)])
    assert caught and caught[1] != "exception"  # That would be a fault of the sabotage itself.


@pytest.mark.parametrize("kind", ["basic", "wide"])
def test_a_seed_always_gives_the_same_history(kind):
    first, again = ([describe(generate(seed, kind)) for seed in range(10)] for _ in range(2))
    assert first == again
    assert len(set(first)) == len(first)


def test_several_processes_count_the_same_as_one(monkeypatch):
    monkeypatch.setattr("tests.simulation.__main__.CHUNK", 4)
    arguments = ["--histories", "10", "--json", "--jobs"]
    one = CliRunner().invoke(main, [*arguments, "1"])
    command = [sys.executable, "-m", "tests.simulation", *arguments, "2"]
    assert subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True) == one.stdout


def test_a_failing_seed_is_printed_shortened_and_fails_the_command():
    seed, kind = first_catch(SABOTAGES[0], range(1_000))
    with sabotaged(SABOTAGES[0]):
        result = CliRunner().invoke(main, ["--kind=basic", f"--first={seed}", "--histories=1"])

    assert result.exit_code == 1
    assert f"VIOLATION {kind}" in result.stderr
    assert len(result.stderr.splitlines()) < len(generate(seed).steps)
