"""Whatever a feature raises, gaps are found, receivers are stopped, and the state is saved."""

import inspect
import re
from contextlib import closing

import pytest
from msgspec import Struct

from exporter.api.auth import TOKEN_VARIABLE, Tokens
from exporter.api.gateway import json_response
from exporter.config import Config, ConfigError
from exporter.demo.pipeline import GROUP, TOPIC, DemoBroker
from exporter.features.base import Feature
from exporter.features.registry import FEATURES
from exporter.metrics.model import of_stream
from exporter.model.commands import Command, CommandRefused, InvalidCommand
from exporter.runtime.service import build_app
from exporter.runtime.sidecar import Sidecar
from exporter.status.views import Section
from exporter.storage.parts import Part, Stored
from exporter.workers import Task
from tests.support.engine import (
    BRAKED,
    EngineWorld,
    FakeBrake,
    on_disk,
    saved_stop,
    stream,
    wiring,
)
from tests.support.ports import free_port
from tests.support.waiting import wait_for
from tests.support.web import request
from tlsync import Changeset, toplogic

TOKEN = "token-for-tests"
AUTHORIZATION = {"Authorization": f"Bearer {TOKEN}"}
CRM = "/api/v1/streams/orders/receivers/crm"
CLASS_HOOKS = ("settings_for", "topics", "streams", "tasks", "add_routes")
INSTANCE_METHODS = ("take_over", "on_records", "evaluate", "execute", "describe")


class Count(Struct):
    records: int = 0


class StoredCount(Stored):
    records: int


RECORDS = Section[int | None]("records", None)


class Healthy(Feature):
    """Counts records. It is called after the feature that fails."""

    name = title = "healthy"
    part, sections = Part(name, StoredCount, Count), (RECORDS,)
    metrics = (of_stream("healthy_records", "Records.", RECORDS.of),)

    def on_records(self, batch):
        self.state.records += len(batch.records)

    def describe(self, view, now):
        return RECORDS.added_to(view, self.state.records)


class Ping(Command[str], frozen=True):
    pass


class Faulty(Feature):
    """It works, until `faulty` replaces some of it."""

    name = title = "faulty"
    part, commands = Part(name, StoredCount, Count), (Ping,)

    @staticmethod
    def add_routes(routes, gateway):
        routes.get("/ping", endpoint="ping")(
            lambda: json_response(gateway.execute("orders", Ping()))
        )

    def execute(self, command, now):
        return "pong"


def raising(error):
    def fail(*arguments):
        raise error

    return fail


fail = raising(ZeroDivisionError)


def faulty(base=Faulty, **attributes):
    return type(base.__name__, (base,), attributes)


def add_failing_route(routes, gateway):
    routes.get("/ping")(fail)


def spoil_state(self, batch):
    self.state.records = "many"


FAULTS = {
    **{name: {name: fail} for name in (*CLASS_HOOKS, "__init__", "start", *INSTANCE_METHODS)},
    "task": {"tasks": lambda config: [Task("faulty", None, fail)]},
    "route": {"add_routes": add_failing_route},
    "metric": {"metrics": (of_stream("faulty", "It fails.", fail),)},
    "state": {"on_records": spoil_state},
    # These have a meaning only where a command is executed, or the configuration is read.
    "refusal in start": {"start": raising(CommandRefused)},
    "refusal in evaluate": {"evaluate": raising(CommandRefused)},
    "invalid command in on_records": {"on_records": raising(InvalidCommand)},
    "config error in describe": {"describe": raising(ConfigError)},
}


@pytest.fixture(autouse=True)
def _token(monkeypatch):
    monkeypatch.setenv(TOKEN_VARIABLE, TOKEN)


def wiring_with(features):
    """Every real feature applies to one of its streams."""
    orders = stream(stop_on_gap=True, dead_letter_topic="dead", **BRAKED)
    orders["sender"] = {"sql": "sqlite:///shop.db"}
    orders["vault"] = {"max_bytes": "1MB"}
    socket = {"name": "socket", "url": f"ws://127.0.0.1:{free_port()}/services/v2/stream/a"}
    job = {"name": "j", "stream": "orders", "receiver": "crm", "zone": "UTC", "deadline": "06:00"}
    linked = {"name": "linked", "topic": "linked", "format": "headers"}
    changes = {"name": "changes", "format": "debezium", "debezium": {"transaction_topic": "t"}}
    return wiring(orders, socket, linked, changes, jobs=[job], features=features)


def failed_features(health):
    outputs = " ".join(each["output"] for each in health["checks"]["sidecar"])
    return re.findall(r"The feature (\S+) failed", outputs)


def go_through_a_loss(state_file, features):
    """Checks all that must still work. Returns the features that /health says have failed."""
    features = (*features, Healthy)
    with EngineWorld(state_file, wiring_with(features)) as world:
        client = build_app(world.engine, world.wiring, Tokens([])).test_client()
        own_tasks = [task for task in world.wiring.tasks if task.name == "faulty"]
        world.supervisor.start(own_tasks)
        brake = world.drive(FakeBrake())

        def post(action):
            return client.post(f"{CRM}/{action}", json={"reason": "a test"}, headers=AUTHORIZATION)

        world.lose_9()
        world.wait_until(lambda: brake.is_on)
        assert (world.gap().after, world.gap().through) == ("7", "9")
        assert client.get("/gate/orders/crm").status_code == 423
        assert saved_stop(state_file, features=features).who == "stop_on_gap"
        assert client.get("/api/v1/status").status_code == 200
        client.get("/ping")
        metrics = client.get("/metrics").text
        assert 'tlsync_changesets_total{stream="orders"} 2.0' in metrics
        assert 'tlsync_healthy_records{stream="orders"} 2.0' in metrics

        world.reconfigure(world.wiring.rewired(with_another_max_age(world.wiring.config)))
        assert [post(action).status_code for action in ("resume", "ack", "resume")] == [
            409,
            200,
            200,
        ]
        world.wait_until(lambda: not brake.is_on)
        assert post("stop").json["changed"]
        world.wait_until(lambda: world.status.warnings or not own_tasks)

        saved = on_disk(state_file, features)["orders"]
        actions = [entry.action for entry in saved.ledger.control.audit_log]
        assert actions == ["stop", "ack", "resume", "stop"]
        assert saved.features["healthy"] == Count(2)
        assert (world.status.fault, world.status.storage_problem) == (None, None)
        return failed_features(client.get("/health").json)


def with_another_max_age(config):
    changed = config.model_copy(deep=True)
    receivers = changed.streams[0].receivers
    receivers[0] = receivers[0].model_copy(update={"max_age": 600})
    return changed


def test_no_feature_is_blamed_if_none_fails(state_file):
    assert go_through_a_loss(state_file, (Faulty, *FEATURES)) == []


@pytest.mark.parametrize("fault", FAULTS)
def test_a_feature_fails_alone(state_file, fault):
    assert go_through_a_loss(state_file, [faulty(**FAULTS[fault])]) == ["faulty"]


@pytest.mark.parametrize("starts", [True, False], ids=["once started", "at its start"])
@pytest.mark.parametrize("real", FEATURES, ids=lambda feature: feature.name)
def test_each_real_feature_fails_alone(state_file, real, starts):
    broken = faulty(real, **dict.fromkeys(INSTANCE_METHODS if starts else ["start"], fail))
    features = [broken if each is real else each for each in FEATURES]
    assert go_through_a_loss(state_file, features) == [real.name]


def test_the_archive_fails_alone(state_file, monkeypatch):
    monkeypatch.setattr("exporter.storage.archiver.Archiver.record_changes", fail)
    assert go_through_a_loss(state_file, FEATURES) == ["incidents"]


def test_these_tests_know_every_method_of_a_feature():
    methods = {name for name, _ in inspect.getmembers(Feature, inspect.isfunction)}
    assert methods == {*CLASS_HOOKS, "__init__", "start", *INSTANCE_METHODS}


@pytest.mark.parametrize(
    ("fault", "code", "text"),
    [
        ({"execute": fail}, 503, "The feature faulty has failed"),
        ({"start": fail}, 503, "The feature faulty has failed"),
        ({"execute": raising(CommandRefused("Not now."))}, 409, "Not now."),
        ({"execute": raising(InvalidCommand("No such day."))}, 400, "No such day."),
    ],
)
def test_a_features_command_is_answered_with_its_failure_or_refusal(state_file, fault, code, text):
    with EngineWorld(state_file, wiring(features=(faulty(**fault),))) as world:
        client = build_app(world.engine, world.wiring, Tokens([])).test_client()

        answer = client.get("/ping")

        world.evaluate()
        assert (answer.status_code, text in answer.json["error"]) == (code, True)
        assert failed_features(client.get("/health").json) == (["faulty"] if code == 503 else [])


@pytest.mark.parametrize("hook", ["settings_for", "tasks"])
def test_a_feature_may_refuse_the_configuration(hook):
    with pytest.raises(ConfigError, match="jobs: is wrong"):
        wiring(features=(faulty(**{hook: raising(ConfigError("jobs: is wrong"))}),))


def test_a_whole_sidecar_stops_a_receiver_while_a_feature_fails(state_file, tmp_path, monkeypatch):
    for tuning in ("sys.setswitchinterval", "gc.set_threshold"):  # They would outlast the test.
        monkeypatch.setattr(tuning, lambda value: None)
    faults = dict.fromkeys(INSTANCE_METHODS, fail) | FAULTS["task"] | FAULTS["metric"]
    features, braked = (faulty(**faults), *FEATURES, Healthy), tmp_path / "braked"
    brake = {"command": {"stop": ["touch", str(braked)], "resume": ["rm", str(braked)]}}
    orders = stream(group=GROUP, stop_on_gap=True, brakes=[brake]) | {"topic": TOPIC}
    with closing(DemoBroker()) as broker:
        broker.move_group(0)
        config = {
            "listen": f"127.0.0.1:{free_port()}",
            "state": state_file,
            "poll_interval": "50ms",
            "kafka": {"bootstrap.servers": broker.address, "fetch.wait.max.ms": "20"},
            "streams": [orders],
        }
        with Sidecar(Config.model_validate(config), features) as sidecar:
            for revision, previous in [(7, -1), (12, 9)]:
                broker.send(toplogic.encode(Changeset("1", revision, previous, revision), b""))

            wait_for(braked.exists)
            (gap,) = request(f"{sidecar.url}/api/v1/gaps").json()["gaps"]
            assert (gap["after"], gap["through"]) == ("7", "9")
            assert (
                'tlsync_healthy_records{stream="orders"} 2.0'
                in request(f"{sidecar.url}/metrics").text
            )
            assert failed_features(request(f"{sidecar.url}/health").json()) == ["faulty"]

            for action in ("ack", "resume"):
                url = f"{sidecar.url}{CRM}/{action}"
                assert request(url, body={"reason": "a test"}, headers=AUTHORIZATION).code == 200
            wait_for(lambda: not braked.exists())

    audit_log = on_disk(state_file, features)["orders"].ledger.control.audit_log
    assert [entry.action for entry in audit_log] == ["stop", "ack", "resume"]
