"""python -m tests.simulation --help"""

import json
import sys
from collections import Counter

import click

from tests.simulation.history import describe, generate, play, shorten, violation
from tests.simulation.oracle import Violation
from tests.simulation.sabotage import SABOTAGES, first_catch

MAX_PRINTED = 5


@click.command(epilog="Example: python -m tests.simulation --histories 10000")
@click.option("--histories", default=1_000, show_default=True, type=click.IntRange(1))
@click.option("--first", default=0, show_default=True, help="The seed of the first history.")
@click.option("--show", type=int, metavar="SEED", help="Print this one history in full.")
@click.option("--sabotage", is_flag=True, help="Check that each injected bug is caught.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
def main(histories, first, show, sabotage, as_json):
    """Play seeded histories to the ledger, and compare its conclusions with the truth."""
    if show is not None:
        click.echo(describe(generate(show)))
        sys.exit(violation(generate(show)) is not None)
    result, is_good = (_sabotage if sabotage else _simulate)(range(first, first + histories))
    lines = (f"{name:<70} {value:>9}" for name, value in result.items())
    click.echo(json.dumps(result) if as_json else "\n".join(lines))
    sys.exit(not is_good)


def _simulate(seeds):
    counts, failures = Counter(), 0
    for seed in seeds:
        try:
            counts += play(generate(seed)).tally()
        except Violation as found:
            failures += 1
            description = describe(shorten(generate(seed))) if failures <= MAX_PRINTED else found
            click.echo(f"Seed {seed}: {description}", err=True)
    totals = {"histories": len(seeds), "violations": failures}
    return totals | dict(sorted(counts.items())), not failures


def _sabotage(seeds):
    catches = {each.what: first_catch(each, seeds) for each in SABOTAGES}
    lines = {what: "seed {}: {}".format(*c) if c else "NOT CAUGHT" for what, c in catches.items()}
    return lines, all(catches.values())


if __name__ == "__main__":
    main()
