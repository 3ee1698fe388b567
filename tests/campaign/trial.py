"""Does one fault to a new scene, and then compares the sidecar's account with the receivers'."""

import json
import time
import traceback
from collections import Counter
from typing import NamedTuple

from confluent_kafka import KafkaException

from tests.campaign import verdict
from tests.campaign.faults import STEP_SECONDS
from tests.campaign.scene import Scene
from tests.campaign.watcher import StatusWatcher

SETTLE_SECONDS = 5  # More than a checkpoint's grace.


class Outcome(NamedTuple):
    records: int
    watermarks: int
    counts: Counter
    failures: list[str]


def trial(fault, folder, kafka, postgres):
    """A trial that breaks off, as when the sidecar dies, fails. The servers are restarted."""
    try:
        return _trial(fault, folder, kafka, postgres)
    except (AssertionError, KafkaException, OSError):
        failure = f"It could not be finished.\n{traceback.format_exc(chain=False)}"
    kafka.start()
    if not postgres.running:
        postgres.start()
    return Outcome(0, 0, Counter(), [failure])


def _trial(fault, folder, kafka, postgres):
    with Scene(folder, kafka, postgres, fault.replicas) as scene:
        with StatusWatcher(scene) as watcher:
            fault(scene)
            time.sleep(STEP_SECONDS)
            for sender in scene.senders:
                sender.stop()
            scene.wait_for_receivers()
            scene.wait_for_sidecar(SETTLE_SECONDS)
        status = scene.sidecar.status()
        watcher.note(status)
        (folder / "status.json").write_text(json.dumps(status, indent=1))
        records = sum(len(each.sent) for each in scene.senders)
        outcome = Outcome(records, watcher.watermarks, Counter(), [])
        for receiver in scene.receivers:
            _judge(receiver, *scene.view(status, receiver), watcher, outcome)
        if fault.counts_all:
            outcome.failures.extend(_miscounts(scene, status))
        outcome.failures.extend(watcher.failures.values())
        if '"event": "worker failed"' in scene.sidecar.log:
            outcome.failures.append("A worker of the sidecar failed.")
    return outcome


def _judge(receiver, stream, view, watcher, outcome):
    runs = verdict.losses(receiver.sender.sent, receiver.lost())
    gaps = list(watcher.gaps[receiver].values())
    spots = [spot for spot in stream["blind_spots"] if spot["receiver"] == view["name"]]
    counts = verdict.tally(runs, gaps, spots, is_stopped=view["stops_total"] > 0)
    outcome.counts.update(counts)
    account = {
        "lost": [(run[0], run[-1]) for run in runs],
        "gaps": [(gap["cause"], gap["state"], gap["after"], gap["through"]) for gap in gaps],
        "blind spots": [spot["reason"] for spot in spots],
    }
    print(receiver.group, account)
    if counts[verdict.Tally.MISSED] or counts[verdict.Tally.FALSE_STOPS]:
        outcome.failures.append(f"{stream['name']}/{receiver.name}: {account}")
    if view["gaps"] and receiver.sender.format != "raw" and not view["stop"]:
        outcome.failures.append(f"{stream['name']}/{receiver.name} has a gap and was not stopped.")


def _miscounts(scene, status):
    for stream in filter(lambda each: each["tailed"], status["streams"]):
        (sender,) = (each for each in scene.senders if each.topic.name == stream["topic"])
        least, most = sender.readable()
        if not least <= stream["changesets"] <= most:
            yield f"{stream['name']} counted {stream['changesets']} of {least} records."
