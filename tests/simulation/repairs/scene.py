"""One history: traffic, losses and repairs, with the sidecar killed at any step of a repair."""

import re
import threading
from collections import Counter
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from random import Random
from typing import NamedTuple

from exporter.features.repair.procedure import Procedure
from exporter.features.repair.progress import RepairProgress
from exporter.features.repair.settings import RepairSettings
from exporter.features.repair.state import ReadRepair, RepairRequest, StartRepair
from exporter.features.repair.views import REPAIRS
from exporter.features.vault.keeper import Keeper
from exporter.features.vault.location import InFile
from exporter.features.vault.records import KafkaRecord
from exporter.features.vault.settings import VaultSettings
from exporter.features.vault.store import VaultStore
from exporter.model.commands import CommandRefused, RecordBrakeResult
from exporter.model.lease import Lease
from exporter.status.views import Status
from exporter.workers import Snapshot, StreamClient
from tests.simulation.repairs.clients import MemoryLog, MemoryResources
from tests.simulation.repairs.consumers import Consumer, Ordered, Upserting
from tests.support.world import World
from tlsync import HeadersFormat

BUSY_UNTIL = 80  # Records sent, so that a history stays short.
MAX_KILLS = 4
MAX_WAITS = 300  # In one repair. They add up to more than the hour that a step may take.


class Killed(Exception):
    pass


class Sent(NamedTuple):
    number: int
    partition: int
    key: bytes
    value: bytes
    headers: list


class Scene:
    """It is the engine too, for the vault and the repair."""

    def __init__(self, seed, folder, offset_reset="earliest"):
        self.offset_reset = offset_reset
        self.random = random = Random(seed)
        self.is_chained = random.random() < 0.5
        kinds = [*[Upserting] * 5, Consumer, *[Ordered] * 5 * self.is_chained]
        self.consumers = [
            random.choice(kinds)(f"r{number}", self, random.random() < 0.8)
            for number in range(random.randint(1, 3))
        ]
        self.is_automatic = random.random() < 0.5
        hooks = random.choice([(), ("pause", "unpause"), ("pause", "unpause", "resend")])
        hooks = hooks if self.is_chained else hooks[:2]
        self.vault = VaultSettings(
            InFile(folder / f"{seed}.db"), 1 << 30, keep=random.choice([0, 60])
        )
        self.resources = MemoryResources(self, "headers" if self.is_chained else "raw", hooks)
        repair = RepairSettings(
            {}, True, True, "resend" in hooks, self.is_automatic, random.random() < 0.3
        )
        self.world = World(
            *(each.settings() for each in self.consumers),
            partitions=random.choice([1, 1, 2]),
            features={"vault": self.vault, "repair": repair},
            chained=self.is_chained,
            format="headers" if self.is_chained else "raw",
        )
        self.kafka, self.clock, self.counts = self.world.kafka, self, Counter()
        for each in self.consumers:
            each.group = self.kafka.groups[each.name]
        self.sent, self.trace = [], []
        self.out_of_range = set()  # Receivers that have had that blind spot.
        self.is_paused = self.vault_may_lack = False
        self._payloads, self._revisions, self._is_ending = {}, {}, False
        self._rate = random.choice([0, 0.01, 0.03, 0.1])  # Of live records between copies.
        self._kills_left = self._losses_left = 0
        self._client = StreamClient(self, "orders", threading.Event())
        self._open_vault()

    def play(self):
        for _ in range(self.random.randint(1, 3)):
            for each in self.consumers:
                each.is_away = self.random.random() < 0.6
                self._pass_time(self.random.randint(1, 3))
            self._lose()
            for each in self.consumers:
                each.is_away &= self.random.random() < 0.6
            self._pass_time(self.random.randint(2, 4))
            if self.random.random() < 0.8:
                self._repair()
        self._rate, self._is_ending = 0, True
        for _ in range(2):
            self._pass_time(3, sends=False)
            self._repair(may_kill=False)
        for each in self.consumers:
            each.is_away = False
        self.send_to_all()  # Its link shows what is missing at the end.
        for _ in range(6):
            self._step(sends=False, most=10_000)
        self._store.close()

    # Kafka.

    def append(self, partition, key, value, headers):
        changeset = self.changeset_of(headers) if self.is_chained else None
        offset = self.kafka.append(partition, self.world.tick(0.002), changeset)
        log = self.kafka.partitions[partition]
        time_ms = log.records[offset].time_ms
        record = KafkaRecord(offset, time_ms, key, value, headers, log.epoch)
        self._payloads[partition, offset] = record
        return offset

    def records(self, partition, start):
        found = self.kafka.partitions[partition].read(start)
        return [self._payloads[partition, each.offset] for each in found]

    def changeset_of(self, headers):
        return HeadersFormat().decode(headers, 0)

    # The sender. Each origin keeps to one partition, and so does each key.

    def send(self, partition=None, origin=None):
        if partition is None:
            partition = self.random.randrange(len(self.kafka.partitions))
        number, origin = len(self.sent) + 1, f"{partition}{origin or self.random.choice('aab')}"
        link = {"origin": origin, "revision": number, "time": number}
        link["previous"], self._revisions[origin] = self._revisions.get(origin, -1), number
        headers = [(f"tlsync-{name}", str(value).encode()) for name, value in link.items()]
        key = f"{origin} {self.random.randrange(4)}".encode()
        self.sent.append(Sent(number, partition, key, b"%d" % number, headers))
        self.append(*self.sent[-1][1:])

    def send_to_all(self):
        for origin in list(self._revisions):
            self.send(int(origin[0]), origin[1])

    def resend(self, origin, after):
        for each in self.sent:
            if each.number > after and self.changeset_of(each.headers).origin == origin:
                self.append(*each[1:])

    def between_copies(self):
        self.maybe_kill(0.01)
        if not self.is_paused and len(self.sent) < BUSY_UNTIL and self.random.random() < self._rate:
            self.send()

    # The engine, as a worker sees it.

    lease = Lease()

    def now(self):
        return self.world.now

    def instant(self):
        return self.world.instant()

    def execute(self, stream, command, cancelled=None):
        self.maybe_kill()
        answer = Future()
        try:
            answer.set_result(self.world.execute(command))
        except CommandRefused as refusal:
            answer.set_exception(refusal)
        self._publish()
        return answer

    def wait_for_snapshot(self, after):
        self.maybe_kill()
        run = REPAIRS.of(self.snapshot.status.streams[0]).latest
        if self._losses_left and self.random.random() < 0.1:
            self._losses_left -= 1
            self._lose()
        self._waits += 1
        assert self._waits < MAX_WAITS, ("The repair is stuck.", run, self.trace)
        if self._waits % 20 == 0:  # A receiver that is down comes back, or no person comes.
            self.random.choice(self.consumers).is_away = False
        self._step(
            seconds=1_000 if run.needs_person and self._waits > 15 else self._waits // 10 + 1
        )

    def maybe_kill(self, chance=0.04):
        if self._kills_left and self.random.random() < chance:
            self._kills_left -= 1
            raise Killed

    # Time.

    def _pass_time(self, steps, sends=True):
        for _ in range(steps):
            self._step(sends)

    def _step(self, sends=True, seconds=1, most=None):
        max_sent = 3 if len(self.sent) < BUSY_UNTIL else 0
        for _ in range(self.random.randint(0, max_sent) if sends and self._is_sending else 0):
            self.send()
        self._work_brakes()
        for each in self.consumers:
            each.step(most or self.random.choice([2, 50]))
        self.world.tick(seconds)
        self._read()

    @property
    def _is_sending(self):
        return not self.is_paused and not self._is_ending

    def _read(self, with_vault=True):
        self.world.settle(rounds=1)
        self._publish()
        if with_vault:
            self._keeper.step(self._store)

    def _work_brakes(self):
        for each in self.consumers:
            brake = self.world.stream.snapshot.receivers[each.name].stops.brakes.get("brake")
            if brake and brake.done_at is None:
                each.is_braked = brake.wanted
                self.world.execute(RecordBrakeResult(each.name, "brake", brake.wanted, None))

    def _publish(self):
        self.world.evaluate()
        status = Status(self.world.now, 0, None, True, None, [self.world.view()])
        spots = status.streams[0].blind_spots
        self.out_of_range |= {each.receiver for each in spots if each.reason == "out_of_range"}
        self.snapshot = Snapshot(self.world.now, status, {"orders": self.world.stream.snapshot})

    def _open_vault(self):
        self._publish()
        self._store = VaultStore(self.vault, create=True)
        self._keeper = Keeper(self.vault, partial(MemoryLog, self), self._client)

    # Faults and their repair.

    def _lose(self):
        """The ledger has read what goes, so no loss is only a blind spot. The vault may not."""
        kills, self._kills_left = self._kills_left, 0
        self._pass_time(2, sends=False)
        self.send()
        self.world.tick(1)
        is_behind = self.random.random() < 0.05
        self.vault_may_lack |= is_behind
        self._read(with_vault=not is_behind)
        self._kills_left = kills
        partition = self.random.randrange(len(self.kafka.partitions))
        log, kind = self.kafka.partitions[partition], self.random.choice("ddttr")
        offset = self.random.randint(log.start, log.end)
        self.trace.append((kind, partition, offset, log.end))
        if kind == "d":
            self.kafka.delete_records(offset, partition)
        elif kind == "t":
            # The vault cannot tell this from new records that were deleted before it read them.
            self.vault_may_lack |= offset == log.start > 0
            self.kafka.truncate(offset, partition)
            for each in self.consumers:
                each.notice_truncation(partition, offset)
        else:
            self.kafka.recreate()
        for _ in range(self.random.choice([0, 0, 12]) if self._is_sending else 0):
            self.send()
        self.world.tick(1)
        if self.random.random() < 0.5:  # The vault may meet the changed log before the ledger does.
            self._keeper.step(self._store)
        for _ in range(2):
            self._read()

    def _repair(self, may_kill=True):
        self._kills_left, self._losses_left = MAX_KILLS * may_kill, int(may_kill)
        if not self.is_automatic or not may_kill:
            with suppress(CommandRefused):
                self.world.execute(StartRepair(RepairRequest("ana", resume=True), None))
            self._publish()
        while (run := self.world.execute(ReadRepair())) and run.outcome is None:
            self._waits = 0
            try:
                progress = RepairProgress(self._client, run)
                Procedure(progress, self.resources).run()
            except Killed:
                self.counts["kills"] += 1
                self._store.close()
                self.world.kill()
                self.world.start()
                kills, self._kills_left = self._kills_left, 0
                self._open_vault()
                self._pass_time(2)
                self._kills_left = kills
            else:
                self.counts[progress.run.outcome.value] += 1
                self.trace.append((progress.run.outcome.value, progress.run.message))
                self.counts[re.sub(r"r?\d[\w,]*", "N", progress.run.message)[:70]] += 1
        self._kills_left = self._losses_left = 0
