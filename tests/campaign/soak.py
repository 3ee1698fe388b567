"""Runs the sidecar under load for a long time, and samples its memory, threads and descriptors."""

import itertools
import signal
import time
from contextlib import suppress
from os import kill
from pathlib import Path
from statistics import median
from typing import NamedTuple

import click

from tests.campaign.output import log_folder, print_result, progress, table
from tests.campaign.scene import TIMEOUT, Scene
from tests.support.kafka import Kafka
from tests.support.postgres import Postgres
from tests.support.waiting import wait_for

SAMPLE_INTERVAL = 5
INCIDENT_INTERVAL = 30
PERIODS = 6


class Usage(NamedTuple):
    mebibytes: float
    threads: int
    descriptors: int


# How far the last period's median may lie above the second's. The first is for warming up.
TOLERANCE = Usage(mebibytes=3, threads=2, descriptors=4)


def usage(pids):
    memory = threads = descriptors = 0
    for pid in pids:
        with suppress(FileNotFoundError, KeyError):  # A child may be ending.
            lines = Path(f"/proc/{pid}/status").read_text().splitlines()
            status = dict(line.split(":", 1) for line in lines)
            # Without the programs' own pages, which the kernel drops and reads again as it likes.
            memory += int(status["RssAnon"].split()[0]) / 1024
            threads += int(status["Threads"])
            descriptors += len(list(Path(f"/proc/{pid}/fd").iterdir()))
    return Usage(memory, threads, descriptors)


def children(parent):
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            if int(path.read_text().rpartition(")")[2].split()[1]) == parent:
                yield int(path.parent.name)


def medians(samples):
    bounds = [len(samples) * number // PERIODS for number in range(PERIODS + 1)]
    periods = (samples[low:high] for low, high in itertools.pairwise(bounds))
    return [Usage(*map(median, zip(*period, strict=True))) for period in periods]


def growing(periods):
    limits = zip(Usage._fields, periods[1], periods[-1], TOLERANCE, strict=True)
    return [name for name, early, late, tolerance in limits if late > early + tolerance]


def lose_and_resume(scene):
    sidecar = scene.sidecar
    scene.changesets.drop(2)
    for receiver in (each for each in scene.receivers if each.sender is scene.changesets):

        def view(receiver=receiver):
            return scene.view(sidecar.status(), receiver)[1]

        wait_for(lambda: view()["stop"], timeout=TIMEOUT)
        (gap,) = view()["gaps"]
        for verb in ("ack", "resume"):
            route = f"/api/v1/streams/tlsync/receivers/{receiver.name}/{verb}"
            answer = sidecar.post(route, {"reason": "soak"})
            assert answer.code == 200, answer.text
    scene.ordered.accept_loss(int(gap["through"]))


def reload(scene):
    """With changes that replace a ledger, its tail and its poller."""
    stream = scene.config["streams"][0]
    stream["count_operations"] = not stream.get("count_operations", True)
    stream["receivers"][0]["max_age"] = "5m" if stream["count_operations"] else "6m"
    scene.sidecar.configure(scene.config)
    kill(scene.sidecar.pid, signal.SIGHUP)


def soak(scene, minutes):
    samples = {"sidecar": [], "children": []}
    incidents = itertools.cycle([lose_and_resume, reload])
    began = time.monotonic()
    for tick in range(1, minutes * 60 // SAMPLE_INTERVAL + 1):
        time.sleep(max(0, began + tick * SAMPLE_INTERVAL - time.monotonic()))
        for page in ("/metrics", "/health", "/api/v1/status"):
            scene.sidecar.get(page)
        samples["sidecar"].append(usage([scene.sidecar.pid]))
        samples["children"].append(usage(children(scene.sidecar.pid)))
        if tick * SAMPLE_INTERVAL % INCIDENT_INTERVAL == 0:
            progress(f"{tick * SAMPLE_INTERVAL:5} s", *(_cell(own[-1]) for own in samples.values()))
            next(incidents)(scene)
    return {name: medians(own) for name, own in samples.items()}


def _cell(usage):
    return f"{usage.mebibytes:.1f} MiB, {usage.threads:.0f}, {usage.descriptors:.0f}"


@click.command(epilog="Example: python -m tests.campaign.soak --minutes 10")
@click.option("--minutes", type=click.IntRange(1), default=30, show_default=True)
def main(minutes):
    """Exit 1 if the sidecar's memory, threads or descriptors grow under load. Needs Linux."""
    with (
        log_folder() as folder,
        Kafka(folder / "kafka") as kafka,
        Postgres() as postgres,
        Scene(folder / "sidecar", kafka, postgres, replicas=[1]) as scene,
    ):
        periods = soak(scene, minutes)
        records = sum(len(sender.sent) for sender in scene.senders)
        progress(f"{records:,} records, {scene.sidecar.metric('gaps_total'):.0f} gaps.")
        head = ["Up to minute", *(f"{n.title()}: memory, threads, descriptors" for n in periods)]
        ends = (f"{minutes * number / PERIODS:.3g}" for number in range(1, PERIODS + 1))
        rows = zip(ends, *(map(_cell, own) for own in periods.values()), strict=True)
        print_result(table(head, rows))
    if grown := [f"{what} of the {name}" for name in periods for what in growing(periods[name])]:
        raise click.ClickException(f"Not flat: {', '.join(grown)}.")


if __name__ == "__main__":
    main()
