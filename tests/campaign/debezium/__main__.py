"""python -m tests.campaign.debezium [TRIAL ...]"""

import click

from tests.campaign.debezium import dead_letters, encodings, transactions
from tests.campaign.output import log_folder, print_result, row, table
from tests.support.kafka import Kafka
from tests.support.postgres import Postgres

TRIALS = {
    "postgresql": transactions.on_postgresql,
    "mariadb": transactions.on_mariadb,
    "encodings": encodings.run,
    "dead-letters": dead_letters.run,
}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(TRIALS)))
def main(names):
    """Exit 1 at a false gap, a loss with no name, or a count that differs from what was done."""
    with log_folder() as folder, Kafka(folder / "kafka") as kafka, Postgres() as postgres:
        print_result(table(["Trial", "Result"]))
        for name in names or TRIALS:
            for cells in TRIALS[name](folder / name, kafka, postgres):
                print_result(row(cells))


main()
