"""A real engine with no thread, whose stream "orders" is a `World`, and whose report is read."""

import msgspec

from exporter.api.auth import Tokens
from exporter.features.incidents.views import ROUTE, Report
from exporter.model.clock import Clock
from exporter.model.commands import Acknowledge
from exporter.runtime.engine import Engine
from exporter.runtime.service import build_app
from exporter.runtime.wiring import Wiring
from tests.support.engine import wiring
from tests.support.memory_kafka import Group
from tests.support.world import RaisingFailures, World


def orders(*receivers, **keys):
    named = [{"name": name, "group": name, **keys} for name in receivers or ["crm"]]
    return {"name": "orders", "topic": "orders", "receivers": named}


class SteppedEngine(Engine):
    """It handles each message at once, on the caller's thread."""

    def _enqueue(self, message):
        self._handle(message)


def report_client(engine, wiring):
    return build_app(engine, wiring, Tokens([])).test_client()


def read_report(client, **query):
    answer = client.get(ROUTE, query_string=query)
    assert answer.status_code == 200, answer.text
    return msgspec.json.decode(answer.data, type=Report)


class IncidentWorld(World):
    def __init__(self, state, stream=None):
        super().__init__(started=False)
        self.state, self.highest = state, 7
        self.config = wiring(stream or orders()).config
        self.kafka.groups = {each.name: Group({0: 0}) for each in self.config.streams[0].receivers}
        self.start()
        self.settle()
        self.send(7, -1)
        self.commit_all()

    def start(self, state=None):
        self.wiring = Wiring(self.config, failures=RaisingFailures())
        clock = Clock(lambda: self.now, lambda: self.now + self.wall_offset)
        self.engine = SteppedEngine(self.wiring, state or self.state, clock)
        self.stream, self.client = self, report_client(self.engine, self.wiring)
        self.engine.turn()

    def kill(self):
        self.engine.close()
        self._plan = None

    def reconfigure(self, *streams):
        self.config = wiring(*streams).config
        self.engine.submit_streams(Wiring(self.config).streams, discovery_has_run=True)

    def evaluate(self):
        self.tick()
        self.engine.turn()

    def queue(self, command):
        """Execute it, with no evaluation after it."""
        self.tick()
        answer = self.engine.execute("orders", command)
        assert not answer.done(), answer.exception()

    def execute(self, command):
        self.queue(command)
        self.evaluate()

    def deliver(self, event):
        self.engine.submit("orders", event)

    @property
    def snapshot(self):
        return self.engine.snapshot.ledgers["orders"]

    @property
    def tail_plan(self):
        return self.snapshot.tail_plan

    def view(self):
        return self.engine.snapshot.status.stream("orders")

    def commit_all(self):
        for name in self.kafka.groups:
            self.commit(self.kafka.partitions[0].end, name)
        self.settle()

    def lose(self, count=1):
        """The first loss is of the revisions after 7 through 8, the next after 9 through 10."""
        for _ in range(count):
            self.highest += 2
            self.send(self.highest, self.highest - 1)
        self.settle()

    def lose_and_accept(self, reason="reloaded"):
        self.lose()
        self.execute(Acknowledge("crm", "ann", reason))

    def report(self, **query):
        return read_report(self.client, **query)
