"""What a vault costs, and how long it takes from a loss to a receiver that is whole again."""

import os
import threading
import time
from statistics import median

from benchmarks.common import changesets, filled_topic, new_sidecar, peak_mib
from benchmarks.throughput import MESSAGES, ROUNDS, sidecar_rate
from tests.support.control import Connect
from tests.support.live import LiveSender
from tests.support.receiver import JavaReceiver
from tests.support.topic import Topic
from tests.support.vault import wait_until_held
from tests.support.waiting import wait_for

VAULT = {"max_bytes": "6GiB"}
LOST = 10_000
SENDERS = {"slow sender": 2, "busy sender": 0.1}  # The seconds between its changesets.
BODY = b'<add type="Order" id="1"><prop name="note" value="%b"/></add>' % (b"x" * 850)
HELD_GIB, RECORD_BYTES = 5, 10_240


def measure(kafka, folder):
    for sender, interval in SENDERS.items():
        seconds = [_seconds_to_repair(kafka, folder / f"{sender}-{n}", interval) for n in range(5)]
        measured = f"{median(seconds):.1f} s median, {max(seconds):.1f} s the slowest of five"
        yield f"From the loss of {LOST:,} records to a whole receiver, {sender}", measured, "10"

    topic = filled_topic(kafka, changesets(MESSAGES))
    (folder / "key").write_text(os.urandom(32).hex())
    vaults = {"with a vault": VAULT, "encrypted": VAULT | {"key_file": str(folder / "key")}}
    streams = {"": {}} | {name: {"vault": vault} for name, vault in vaults.items()}
    rounds = [
        {n: sidecar_rate(folder, topic, s) for n, s in streams.items()} for _ in range(ROUNDS)
    ]
    without, *others = (median(each[name] for each in rounds) for name in streams)
    for name, rate in zip(vaults, others, strict=True):
        yield (
            f"Throughput {name}",
            f"{rate / without:.2f}: {rate:,.0f} against {without:,.0f}",
            "0.7",
        )
    topic.delete()
    yield from _memory(kafka, folder)


class PausableSender(LiveSender):
    def __init__(self, topic, interval):
        super().__init__(topic, BODY)
        self.pause, self.paused = interval, threading.Event()

    def step(self):
        if not self.paused.is_set():
            super().step()


def _seconds_to_repair(kafka, folder, interval):
    """The receiver is down, and the sender goes on. Its brake's resume starts its JVM."""
    topic = Topic(kafka).create()
    group, sender = topic.group("crm"), PausableSender(topic, interval)
    receiver, paused = JavaReceiver(folder, group), sender.paused
    service = Connect({"/resume": receiver.start, "/pause": paused.set, "/unpause": paused.clear})
    hooks = {name: {"http": f"http://{service.address}/{name}"} for name in ("pause", "unpause")}
    stream = {"vault": VAULT, "repair": {"automatic": True, **hooks}}
    group.commit(0)
    with service, new_sidecar(folder, group, stream, brakes=[service.brake]) as sidecar:
        try:
            sidecar.settle()
            sender.send(LOST)
            wait_until_held(sidecar, topic)
            with sender:
                topic.delete_records(before=LOST)
                began = time.perf_counter()
                wait_for(lambda: len(receiver.applied()) > LOST, timeout=120)
                seconds = time.perf_counter() - began
            wait_for(receiver.applied, equals=sender.sent)
        finally:
            receiver.close()
    return seconds


def _memory(kafka, folder):
    """Random records, which do not compress."""
    count = HELD_GIB * 2**30 // RECORD_BYTES
    topic = filled_topic(kafka, (os.urandom(RECORD_BYTES) for _ in range(count)))
    (group := topic.group("crm")).commit(0)
    with new_sidecar(folder, group, {"format": "raw", "vault": VAULT}) as sidecar:
        for gib in (0.5, HELD_GIB):
            while (sidecar.metric("vault_bytes") or 0) < gib * 2**30:
                time.sleep(0.5)
            yield f"Peak memory, with {gib} GiB held", f"{peak_mib(sidecar.pid):.0f} MiB", "flat"
