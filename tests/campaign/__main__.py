import sys
import time

import click

from tests.campaign.faults import FAULTS
from tests.campaign.output import log_folder, print_result, progress, row, table
from tests.campaign.trial import trial
from tests.campaign.verdict import Tally
from tests.support.kafka import Kafka
from tests.support.postgres import Postgres


def summed(title, outcomes):
    counts = (sum(outcome.counts[key] for outcome in outcomes) for key in Tally)
    return row([title, f"{sum(outcome.records for outcome in outcomes):,}", *counts])


@click.command(
    epilog="\b\nFaults:\n"
    + "".join(f"  {name:25} {fault.__doc__}\n" for name, fault in FAULTS.items())
    + "\nExample: python -m tests.campaign disk-full database-away"
)
@click.argument("names", metavar="[FAULT]...", type=click.Choice(list(FAULTS)), nargs=-1)
def main(names):
    """Do faults, by default all, to three brokers and the sidecar under load. Needs Linux.

    Exit 1 on a missed loss, a false stop or any other wrong answer of the sidecar.
    """
    outcomes, began = [], time.monotonic()
    with (
        log_folder() as folder,
        Kafka(folder / "kafka", brokers=3) as kafka,
        Postgres() as postgres,
    ):
        print_result(table(["Fault", "Records sent", *Tally]))
        for name in dict.fromkeys(names or FAULTS):
            print(name, flush=True)
            outcomes.append(outcome := trial(FAULTS[name], folder / name, kafka, postgres))
            print_result(summed(FAULTS[name].__doc__, [outcome]))
            progress(f"{time.monotonic() - began:4.0f} s", name)
            for failure in outcome.failures:
                progress("  WRONG:", failure)

    click.echo(summed("All", outcomes))
    watermarks = sum(outcome.watermarks for outcome in outcomes)
    click.echo(f"\n{watermarks:,} watermarks were compared with what their receivers held.")
    sys.exit(any(outcome.failures for outcome in outcomes))


main(prog_name="python -m tests.campaign")
