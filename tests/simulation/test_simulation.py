import pytest
from click.testing import CliRunner

from tests.simulation.__main__ import main
from tests.simulation.history import describe, generate, play, shorten
from tests.simulation.oracle import Violation
from tests.simulation.outcomes import SEEDS, golden_lines
from tests.simulation.sabotage import SABOTAGES, first_catch, sabotaged

SHARES = 4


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


@pytest.mark.parametrize("sabotage", SABOTAGES, ids=lambda each: each.what)
def test_a_broken_ledger_is_caught(sabotage):
    assert first_catch(sabotage, [sabotage.seed, *range(1_000)])


def test_a_seed_always_gives_the_same_history():
    assert describe(generate(7)) == describe(generate(7)) != describe(generate(8))


def test_a_failing_seed_is_printed_shortened_and_fails_the_command():
    seed, kind = first_catch(SABOTAGES[0], range(1_000))
    with sabotaged(SABOTAGES[0]):
        result = CliRunner().invoke(main, ["--first", str(seed), "--histories", "1"])

    assert result.exit_code == 1
    assert f"VIOLATION {kind}" in result.stderr
    assert len(result.stderr.splitlines()) < len(generate(seed).steps)
