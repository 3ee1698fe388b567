"""Starts all that the demo needs, and leaves nothing behind."""

import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import tlsync
from exporter import config
from exporter.config.document import Document
from exporter.config.values import Address
from exporter.demo.broker import GROUP, TOPIC, Broker
from exporter.demo.operator import Operator
from exporter.demo.receiver import Receiver
from exporter.demo.sender import Sender
from exporter.sidecar import Sidecar

STREAM, RECEIVER = "orders", "crm"

_SCOPES = {"demo-receiver": "report", "demo-operator": "operate"}
_LOOPBACK = {"0.0.0.0": "127.0.0.1", "[::]": "[::1]"}


@dataclass(frozen=True)
class Scene:
    url: str
    broker: Broker
    sidecar: Sidecar
    sender: Sender
    receiver: Receiver
    operator: Operator


@contextmanager
def set_scene(listen: Address) -> Iterator[Scene]:
    """Raises ConfigError where the address cannot be had."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="tlsync-demo-")))
        tokens = {name: secrets.token_urlsafe() for name in _SCOPES}
        for name, token in tokens.items():
            (folder / name).write_text(token)
        broker = stack.enter_context(closing(Broker()))
        broker.move_group(0)
        sidecar = stack.enter_context(Sidecar(_config(listen, folder, broker)))
        url = _reachable(sidecar.url)
        receiver = Receiver(
            stack.enter_context(closing(broker.consumer())),
            stack.enter_context(closing(sqlite3.connect(":memory:"))),
            tlsync.Sidecar(url, STREAM, RECEIVER, token=tokens["demo-receiver"]),
        )
        stack.enter_context(receiver.guard)
        receiver_url = f"{url}/api/v1/streams/{STREAM}/receivers/{RECEIVER}"
        operator = Operator(receiver_url, tokens["demo-operator"])
        yield Scene(url, broker, sidecar, Sender(broker, Random()), receiver, operator)


def _config(listen: Address, folder: Path, broker: Broker) -> config.Config:
    receiver = {"name": RECEIVER, "group": GROUP, "stop_on_gap": "true"}
    settings = {
        "listen": str(listen),
        "state": str(folder / "tlsync.db"),
        "poll_interval": "200ms",
        "tokens": [
            {"name": name, "file": str(folder / name), "may": [scope]}
            for name, scope in _SCOPES.items()
        ],
        "kafka": {"bootstrap.servers": broker.address, "fetch.wait.max.ms": "50"},
        "streams": [{"name": STREAM, "topic": TOPIC, "receivers": [receiver]}],
    }
    return config.validate(Document("the demo", settings), config.Config)


def _reachable(url: str) -> str:
    """An address that stands for every interface cannot be connected to."""
    host, _, port = url.removeprefix("http://").rpartition(":")
    return f"http://{_LOOPBACK.get(host, host)}:{port}"
