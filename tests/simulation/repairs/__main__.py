"""python -m tests.simulation.repairs [--histories N] [--first SEED] [--offset-reset latest]"""

import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from tests.simulation.repairs.oracle import check


@click.command()
@click.option("--histories", default=5_000, show_default=True)
@click.option("--first", default=0, help="The first seed.")
@click.option("--offset-reset", type=click.Choice(["earliest", "latest"]), default="earliest")
def main(histories, first, offset_reset):
    """Exit 1 if a repair harms a group, or leaves one running over a hole."""
    counts = Counter()
    for seed in range(first, first + histories):
        with TemporaryDirectory() as folder:
            try:
                counts += check(seed, Path(folder), offset_reset)
            except AssertionError as error:
                counts["WRONG"] += 1
                click.echo(f"Seed {seed}: {error}")
    for name, count in sorted(counts.items()):
        click.echo(f"{count:8,} {name}")
    sys.exit(bool(counts["WRONG"]))


main()
