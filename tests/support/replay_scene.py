"""One sidecar with vaults, on TL-Sync with Java receivers that check order, and on real Debezium
with sinks that upsert. The second group of each topic loses nothing, and must end up right too.
"""

import random
import uuid
from contextlib import contextmanager
from functools import partial

from confluent_kafka import KafkaException

from tests.campaign.worker import Worker
from tests.support import losses
from tests.support.control import Connect
from tests.support.debezium import Debezium
from tests.support.live import LiveSender, UpsertSink
from tests.support.receiver import JavaReceiver
from tests.support.sidecar import Sidecar
from tests.support.topic import Topic
from tests.support.vault import VAULT, wait_until_held
from tests.support.waiting import wait_for

STREAMS = ("orders", "shop")


class OrdersWriter(Worker):
    """Inserts, updates and deletes the same few rows."""

    pause = 0.1

    def __init__(self, postgres):
        super().__init__()
        self.database, self._random, self._count = f"shop_{uuid.uuid4().hex}", random.Random(1), 0
        postgres.execute(f"CREATE DATABASE {self.database}")
        self._sql = partial(postgres.execute, database=self.database)
        self._sql("CREATE TABLE orders (id int PRIMARY KEY, note text)")

    def step(self):
        id, self._count = self._random.randrange(40), self._count + 1
        if self._random.random() < 0.3:
            self._sql("DELETE FROM orders WHERE id = %s", [id])
        else:
            upsert = "INSERT INTO orders VALUES (%s, %s) ON CONFLICT (id) DO UPDATE SET note = %s"
            self._sql(upsert, [id, *[f"Secret {self._count}"] * 2])

    def rows(self):
        return {id: {"id": id, "note": note} for id, note in self._sql("SELECT * FROM orders")}


class Scene:
    def __init__(self, stack, folder, kafka, postgres, automatic, sidecar=Sidecar):
        layout = {"replicas": [[1, 2]]} if len(kafka.brokers) > 1 else {}
        self.topics = orders, events = [Topic(kafka, **layout).create() for _ in STREAMS]
        self.sender, self.shop = LiveSender(orders), OrdersWriter(postgres)
        self.crm, self.erp = (JavaReceiver(folder / n, orders.group(n)) for n in ("crm", "erp"))
        self.sink, self.lake = (UpsertSink(events.group(name)) for name in ("sink", "lake"))
        for receiver in (self.crm, self.erp, self.sink, self.lake):
            stack.enter_context(receiver)
        self._is_held = dict.fromkeys((self.crm, self.sink), False)
        self.false_stops = []

        def stop(name, receiver):
            if not self._is_held[receiver]:  # It loses records only while it is down.
                self.false_stops.append(name)
            self.hold(receiver, True)

        def braked(topic, name, receiver, **more):
            actions = {"/stop": partial(stop, name, receiver)}
            actions["/resume"] = partial(self.hold, receiver, False)
            brake = stack.enter_context(Connect(actions)).brake
            return {"name": name, "group": topic.group(name).name, "brakes": [brake], **more}

        own = {"vault": VAULT, "repair": {"automatic": automatic}}
        streams = [
            own | {"name": "orders", "topic": orders.name},
            own | {"name": "shop", "topic": events.name, "format": "debezium"},
        ]
        streams[0]["receivers"] = [
            braked(orders, "crm", self.crm),
            {"name": "erp", "group": orders.group("erp").name},
        ]
        streams[1]["receivers"] = [
            braked(events, "sink", self.sink, idempotent=True),
            {"name": "lake", "group": events.group("lake").name, "idempotent": True},
        ]
        (folder / "token").write_text("only-for-stopping")
        tokens = [{"name": "alertmanager", "file": str(folder / "token"), "may": ["stop"]}]
        config = {"kafka": kafka.client_config(), "streams": streams, "tokens": tokens}
        self.sidecar = stack.enter_context(sidecar(folder / "sidecar", config))
        self.debezium = Debezium(folder / "debezium", postgres, self.shop.database, rows=events)
        stack.enter_context(self.debezium)

    def hold(self, receiver, is_held):
        if self._is_held[receiver] != is_held:
            self._is_held[receiver] = is_held
            receiver.stop() if is_held else receiver.start()

    def send(self):
        self.sender.send(20)
        for _ in range(30):
            self.shop.step()

    def wait_until_equal(self, *, down=()):
        for each in {self.crm, self.erp} - set(down):
            wait_for(each.applied, equals=self.sender.sent, timeout=90)
        for each in {self.sink, self.lake} - set(down):
            wait_for(lambda sink=each: sink.rows, equals=self.shop.rows(), timeout=90)

    def wait_for_queues(self, *empty):
        for name in empty:
            self.sidecar.wait_for_metric("queue_depth", 0, receiver=name)

    @contextmanager
    def sending(self):
        with self.sender, self.shop:
            yield

    def lose(self, fault):
        """crm and the sink are down, and lose what the others have read."""
        self.send()
        self.wait_until_equal()
        self.wait_for_queues("crm", "sink")
        self.hold(self.crm, True)
        self.hold(self.sink, True)
        if fault is losses.unclean_election:
            self.topics[0].kafka.brokers[2].stop()
            for topic in self.topics:  # After an earlier election, broker 2 was the leader.
                wait_for(topic.leader, equals=1, ignoring=[KafkaException])
        self.send()
        self.wait_until_equal(down=[self.crm, self.sink])
        self.wait_for_queues("erp", "lake")
        for topic, stream in zip(self.topics, STREAMS, strict=True):
            wait_until_held(self.sidecar, topic, stream)
        fault(*self.topics)

    def wait_for_gaps(self, count):
        for name in ("crm", "sink"):
            self.sidecar.wait_for_metric("gaps_total", count, receiver=name)
