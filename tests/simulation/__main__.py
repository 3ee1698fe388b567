"""python -m tests.simulation --help"""

import json
import sys
from collections import Counter

import click

from tests.simulation.history import invent, narrate, play, shorten, violation
from tests.simulation.oracle import Violation
from tests.simulation.sabotage import SABOTAGES, first_catch

MOST_TOLD = 5


@click.command(epilog="Example: python -m tests.simulation --histories 10000")
@click.option("--histories", default=1_000, show_default=True, type=click.IntRange(1))
@click.option("--first", default=0, show_default=True, help="The seed of the first history.")
@click.option("--tell", type=int, metavar="SEED", help="Print this one history in full.")
@click.option("--sabotage", is_flag=True, help="Break the ledger, and see that each way is caught.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
def main(histories, first, tell, sabotage, as_json):
    """Play seeded histories to the ledger, and hold what it says against the truth."""
    if tell is not None:
        click.echo(narrate(invent(tell)))
        sys.exit(violation(invent(tell)) is not None)
    result, is_good = (_sabotage if sabotage else _simulate)(range(first, first + histories))
    lines = (f"{name:<70} {value:>9}" for name, value in result.items())
    click.echo(json.dumps(result) if as_json else "\n".join(lines))
    sys.exit(not is_good)


def _simulate(seeds):
    counts, failures = Counter(), 0
    for seed in seeds:
        try:
            counts += play(invent(seed)).tally()
        except Violation as found:
            failures += 1
            story = narrate(shorten(invent(seed))) if failures <= MOST_TOLD else found
            click.echo(f"Seed {seed}: {story}", err=True)
    totals = {"histories": len(seeds), "violations": failures}
    return totals | dict(sorted(counts.items())), not failures


def _sabotage(seeds):
    catches = {each.what: first_catch(each, seeds) for each in SABOTAGES}
    told = {what: "seed {}: {}".format(*c) if c else "NOT CAUGHT" for what, c in catches.items()}
    return told, all(catches.values())


if __name__ == "__main__":
    main()
