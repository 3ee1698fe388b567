"""Loses records again and again under load, and kills the sidecar while it repairs them."""

import random
import time
from contextlib import ExitStack

import click

from tests.campaign.output import log_folder, print_result, row, table
from tests.support import losses
from tests.support.kafka import Kafka
from tests.support.postgres import Postgres
from tests.support.replay_scene import STREAMS, Scene
from tests.support.waiting import wait_for

FAULTS = {  # By the number of brokers.
    1: (losses.retention, losses.deleted_records, losses.recreated_topic, losses.wiped_broker),
    3: (losses.unclean_election,),
}
KILLS = 4  # For each loss, at most.


def repair_with_kills(scene, count, rng):
    """Returns the number of kills."""
    sidecar, kills = scene.sidecar, 0

    def is_repaired():
        totals = [sidecar.metric("repairs_total", stream=s, outcome="repaired") for s in STREAMS]
        return totals == [count] * len(STREAMS)

    with scene.sending():
        scene.wait_for_gaps(count)
        while kills < KILLS and not is_repaired():
            time.sleep(rng.uniform(0, 0.5 + kills))
            sidecar.kill()
            sidecar.start()
            kills += 1
        wait_for(is_repaired, timeout=180)
    for outcome in ("refused", "failed"):
        assert not sidecar.metric("repairs_total", outcome=outcome), sidecar.health()
    scene.wait_until_equal()
    return kills


@click.command()
@click.option("--rounds", default=3, show_default=True, help="Of each kind of loss.")
def main(rounds):
    """Exit 1 unless each repair ends by itself, with every group's data equal to the sender's."""
    rng = random.Random(1)
    with log_folder() as folder, Postgres() as postgres:
        print_result(table(["Loss", "Repairs", "Kills", "Copies"]))
        for brokers, faults in FAULTS.items():
            with ExitStack() as stack:
                kafka = stack.enter_context(Kafka(folder / f"kafka-{brokers}", brokers=brokers))
                for fault in faults:
                    with ExitStack() as own:
                        scene = Scene(own, folder / fault.__name__, kafka, postgres, automatic=True)
                        kills = 0
                        for count in range(1, rounds + 1):
                            scene.lose(fault)
                            kills += repair_with_kills(scene, count, rng)
                            losses.wait_until_in_sync(kafka)
                        copies = scene.sidecar.metric("replayed_records_total")
                        cells = fault.__name__, rounds * len(STREAMS), kills, f"{copies:,.0f}"
                        print_result(row(cells))


main()
