import sys
import time
from collections import Counter

import click

from tests.campaign.faults import FAULTS
from tests.campaign.output import table, workplace
from tests.campaign.trial import trial
from tests.campaign.verdict import Tally
from tests.support.kafka import Kafka
from tests.support.postgres import Postgres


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
    outcomes, began = {}, time.monotonic()
    with (
        workplace() as (folder, say),
        Kafka(folder / "kafka", brokers=3) as kafka,
        Postgres() as postgres,
    ):
        for name in dict.fromkeys(names or FAULTS):
            print(name, flush=True)
            outcome = outcomes[name] = trial(FAULTS[name], folder / name, kafka, postgres)
            say(
                f"{time.monotonic() - began:4.0f} s",
                name,
                *(f"{key}: {count}" for key, count in outcome.counts.items() if count),
            )
            for complaint in outcome.complaints:
                say("  WRONG:", complaint)

    rows = [(FAULTS[name].__doc__, each.records, each.counts) for name, each in outcomes.items()]
    rows.append(("All", sum(row[1] for row in rows), sum((row[2] for row in rows), Counter())))
    cells = ([title, f"{sent:,}", *(counts[key] for key in Tally)] for title, sent, counts in rows)
    click.echo(table(["Fault", "Records sent", *Tally], cells))
    watermarks = sum(outcome.watermarks for outcome in outcomes.values())
    click.echo(f"\n{watermarks:,} watermarks were compared with what their receivers held.")
    sys.exit(any(outcome.complaints for outcome in outcomes.values()))


main(prog_name="python -m tests.campaign")
