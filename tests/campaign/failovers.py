"""Loses the leader of two replicas again and again, while records are lost and repaired."""

import itertools
import random
import statistics
import time
from collections import defaultdict
from contextlib import ExitStack
from functools import partial

import click

from tests.campaign.output import log_folder, print_result, progress, row, table
from tests.support import losses, replicas
from tests.support.alerting import monitoring_replicas
from tests.support.control import Connect, run_command
from tests.support.kafka import Kafka
from tests.support.postgres import Postgres
from tests.support.replay_scene import STREAMS, Scene
from tests.support.topic import Topic
from tests.support.waiting import wait_for

FAULTS = (
    replicas.killed,
    replicas.paused,
    replicas.database_silent,
    replicas.database_refusing,
    replicas.isolated,
)
LOSSES = (losses.deleted_records, losses.recreated_topic)
MAX_TAKEOVER = 10


class UnrepairedGaps:
    """Three more streams, whose gaps no one repairs. Only that of `paging` may stop anything."""

    NAMES = ("paging", "held", "accepted")

    def __init__(self, stack, kafka):
        self.topics = {name: Topic(kafka).create() for name in self.NAMES}
        self.brakes = {name: stack.enter_context(Connect()) for name in self.NAMES}
        self.streams = []
        for name, topic in self.topics.items():
            topic.send_chain([3, 7])
            topic.group(name).commit(2)
            receiver = {"name": name, "group": topic.group(name).name, "stall_after": "1d"}
            receiver |= {"max_age": "1d", "brakes": [self.brakes[name].brake]}
            receiver["stop_on_gap"] = name != "paging"  # Alertmanager stops that one.
            self.streams.append({"name": name, "topic": topic.name, "receivers": [receiver]})

    def open(self, sidecar):
        for name in ("held", "accepted"):
            run_command(sidecar, "hold", name, "--for", "1d")
        for name, topic in self.topics.items():
            topic.send(12, previous=9)
            sidecar.wait_for_metric("gaps_open", 1, stream=name)
        run_command(sidecar, "ack", "accepted", "accepted", "--reason", "test data")
        sidecar.post("/api/v1/streams/accepted/hold", {"seconds": 0})
        wait_for(self.brakes["paging"].paths)

    def check(self, sidecar):
        assert [sidecar.metric("gaps_open", stream=name) for name in self.NAMES] == [1, 1, 0]
        assert [sidecar.metric("gaps_total", stream=name) for name in self.NAMES] == [1, 1, 1]
        assert [set(each.paths()) for each in self.brakes.values()] == [{"/stop"}, set(), set()]


def wait_for_step(sidecar, count, steps):
    """Until this repair has begun so many steps. Returns at once, so as not to miss the next."""
    deadline = time.monotonic() + 60
    while True:
        assert time.monotonic() < deadline, "No repair has begun."
        run = sidecar.leader.get("/api/v1/streams/orders/repair").json()
        if run.get("id") == count and (len(run["steps"]) >= steps or run["outcome"]):
            return run["outcome"] is None


def lose_with_failover(scene, count, fault, loss, rng):
    """Returns whether a repair was running when the leader was lost."""
    sidecar, in_repair = scene.sidecar, False

    def has_repaired():
        assert not sidecar.metric("repair_failed"), sidecar.leader.health()
        totals = [sidecar.metric("repairs_total", stream=s, outcome="repaired") for s in STREAMS]
        return totals == [count] * len(STREAMS)

    scene.lose(lambda *topics: None)
    lose = partial(loss, *scene.topics)
    with ExitStack() as stack:
        if count % 3:
            lose()
            stack.enter_context(scene.sending())
            in_repair = wait_for_step(sidecar, count, steps=rng.randrange(6))
            stack.enter_context(sidecar.failover(fault))
        else:  # The records are lost while no replica leads.
            stack.enter_context(sidecar.failover(fault, meanwhile=lose))
            stack.enter_context(scene.sending())
        if rng.random() < 0.5:  # Otherwise the former leader comes back during the repair.
            wait_for(has_repaired, timeout=180)
    wait_for(has_repaired, timeout=180)
    # A brake that is released once more would start a receiver that the next round has ended.
    wait_for(
        lambda: (
            not any(r["brakes"] for s in sidecar.status()["streams"][:2] for r in s["receivers"])
        )
    )
    scene.wait_until_equal()
    return in_repair


def check_counts(scene, count):
    sidecar = scene.sidecar
    for name, expected in {"crm": count, "sink": count, "erp": 0, "lake": 0}.items():
        assert (sidecar.metric("gaps_total", receiver=name) or 0) == expected, name
        assert sidecar.metric("stops_total", receiver=name) == expected, name
        assert sidecar.metric("receiver_stopped", receiver=name) == 0, name
    for stream in STREAMS:
        assert sidecar.metric("repairs_total", stream=stream) == count
    assert scene.false_stops == []
    assert sidecar.writes()[1] == 0
    assert sidecar.failures() == []


@click.command()
@click.option("--failovers", default=50, show_default=True)
@click.option("--seed", default=1, show_default=True)
def main(failovers, seed):
    """Exit 1 on a missed gap, a false stop, a second repair or page, or a second writer."""
    rng, results = random.Random(seed), defaultdict(list)
    with log_folder() as folder, ExitStack() as stack:
        postgres, kafka = map(stack.enter_context, (Postgres(), Kafka(folder / "kafka")))
        unrepaired = UnrepairedGaps(stack, kafka)

        def start_replicas(folder, config):
            config["streams"] += unrepaired.streams
            return replicas.Replicas(folder, config | {"poll_interval": None}, postgres)

        scene = Scene(stack, folder, kafka, postgres, automatic=True, sidecar=start_replicas)
        sidecar = scene.sidecar
        addresses = [each.address for each in sidecar.both]
        monitoring = stack.enter_context(monitoring_replicas(folder, addresses, folder / "token"))
        unrepaired.open(sidecar)
        sidecar.record_writers()
        trials = itertools.cycle(itertools.product(LOSSES, FAULTS))
        for count, (loss, fault) in zip(range(1, failovers + 1), trials, strict=False):
            in_repair = lose_with_failover(scene, count, fault, loss, rng)
            check_counts(scene, count)
            unrepaired.check(sidecar)
            results[fault.__name__].append((sidecar.takeovers[-1], in_repair))
            progress(str(count), fault.__name__, loss.__name__, f"{sidecar.takeovers[-1]:.1f} s")

        head = ["The leader is", "Failovers", "During a repair", "Takeover, median", "Longest"]
        print_result(table(head))
        for name, own in results.items():
            seconds, in_repair = zip(*own, strict=True)
            times = (f"{each(seconds):.1f} s" for each in (statistics.median, max))
            print_result(row([name, len(own), sum(in_repair), *times]))
        pages = monitoring.pages_by_stream()
        print_result(f"Rows written: {sidecar.writes()[0]:,}. Pages: {dict(pages)}.")
        assert pages["paging"] == 1 and pages.keys() <= {"paging", "accepted", *STREAMS}
        # `accepted` stays halted at its gap, so after 11 minutes TLSyncFreshnessBurn pages for it.
        assert pages["accepted"] <= 1
        assert max(sidecar.takeovers) <= MAX_TAKEOVER


main()
