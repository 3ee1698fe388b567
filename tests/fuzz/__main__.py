"""`make fuzz`: the growth of time with size, and then atheris on one target after another."""

import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from tests.fuzz.growth import is_linear
from tests.fuzz.targets import TARGETS

FINDINGS = Path(".cache/fuzz")
HANG_SECONDS = 60  # For one input, by the wall clock of what may be a busy machine.


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(TARGETS))
@click.option("--seconds", default=40, show_default=True, help="For each target. 0 skips atheris.")
@click.option("--growth/--no-growth", default=True, help="Compare CPU time at two sizes.")
def main(names, seconds, growth):
    """Fuzz the named targets, or all. Exits with 1 after a crash, a hang or steep growth.

    \b
    Example:
      python -m tests.fuzz debezium --seconds 600
    """
    names = names or TARGETS
    verdicts = [is_linear(name) for name in names if growth]
    verdicts += [_survives(name, seconds) for name in names if seconds]
    sys.exit(not all(verdicts))


def _survives(name, seconds):
    FINDINGS.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as corpus:
        for number, seed in enumerate(TARGETS[name].seeds):
            Path(corpus, str(number)).write_bytes(seed)
        options = [f"-max_total_time={seconds}", f"-timeout={HANG_SECONDS}", "-max_len=16384"]
        options += ["-print_final_stats=1", f"-artifact_prefix={FINDINGS}/{name}-"]
        command = [sys.executable, "-m", "tests.fuzz.guided", name, corpus, *options]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        print(f"{name} FAILED\n{done.stdout[-4000:]}\n{done.stderr[-1500:]}", flush=True)
    else:
        runs = int(re.findall(r"number_of_executed_units: (\d+)", done.stderr)[-1])
        print(f"{name:20}{runs:>10,} executions", flush=True)
    return not done.returncode


main()
