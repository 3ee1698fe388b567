import pytest
from click.testing import CliRunner

from tests.simulation.__main__ import main
from tests.simulation.history import invent, narrate, shorten, violation
from tests.simulation.sabotage import SABOTAGES, first_catch, sabotaged

SHARE = 400


@pytest.mark.parametrize("first", range(0, 4 * SHARE, SHARE))
def test_the_ledger_holds_in_random_histories(first):
    for seed in range(first, first + SHARE):
        history = invent(seed)
        assert not violation(history), f"Seed {seed}: {narrate(shorten(history))}"


@pytest.mark.parametrize("seed", [16899, 50815, 67757, 90681, 99063])
def test_it_holds_in_rare_histories_that_once_failed(seed):
    assert not violation(invent(seed))


@pytest.mark.parametrize("sabotage", SABOTAGES, ids=lambda each: each.what)
def test_a_broken_ledger_is_caught(sabotage):
    assert first_catch(sabotage, range(1_000))


def test_a_seed_always_tells_the_same_history():
    assert narrate(invent(7)) == narrate(invent(7)) != narrate(invent(8))


def test_a_failing_seed_is_told_briefly_and_fails_the_command():
    seed, kind = first_catch(SABOTAGES[0], range(1_000))
    with sabotaged(SABOTAGES[0]):
        result = CliRunner().invoke(main, ["--first", str(seed), "--histories", "1"])

    assert result.exit_code == 1
    assert f"VIOLATION {kind}" in result.stderr
    assert len(result.stderr.splitlines()) < len(invent(seed).steps)
