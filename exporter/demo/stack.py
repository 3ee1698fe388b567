"""Starts the demo's broker, sidecar, sender and receiver, and removes them afterwards."""

import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from urllib.request import ProxyHandler, Request, build_opener

import msgspec

import tlsync
from exporter import config
from exporter.config.document import Document
from exporter.config.values import Address
from exporter.demo.broker import GROUP, TOPIC, DemoBroker
from exporter.demo.receiver import DemoReceiver
from exporter.demo.sender import DemoSender
from exporter.ledger.picture.views import Move, Recovery
from exporter.sidecar import Sidecar

TIMEOUT = 30
STREAM, RECEIVER = "orders", "crm"

_SCOPES = {"demo-receiver": "report", "demo-operator": "operate"}
_LOOPBACK = {"0.0.0.0": "127.0.0.1", "[::]": "[::1]"}


class DemoOperator:
    """Calls the routes of `tlsync recover` and `tlsync resume`, as a person would."""

    def __init__(self, receiver_url: str, token: str) -> None:
        self._url = receiver_url
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self._opener = build_opener(ProxyHandler({}))

    def moves(self) -> list[Move]:
        return msgspec.json.decode(self._request("recovery"), type=Recovery).moves

    def report_recovery(self, moves: list[Move]) -> None:
        self._request("recover", {"reason": "the sender has sent again", "moves": moves})

    def resume(self) -> None:
        self._request("resume", {"reason": "the gap is repaired"})

    def _request(self, route: str, body: object = None) -> bytes:
        data = None if body is None else msgspec.json.encode(body)
        request = Request(f"{self._url}/{route}", data, self._headers)
        with self._opener.open(request, timeout=TIMEOUT) as response:
            content: bytes = response.read()
            return content


@dataclass(frozen=True)
class DemoStack:
    url: str
    broker: DemoBroker
    sidecar: Sidecar
    sender: DemoSender
    receiver: DemoReceiver
    operator: DemoOperator


@contextmanager
def start_stack(listen: Address) -> Iterator[DemoStack]:
    """Raises ConfigError if the sidecar cannot listen on the address."""
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(TemporaryDirectory(prefix="tlsync-demo-")))
        tokens = {name: secrets.token_urlsafe() for name in _SCOPES}
        for name, token in tokens.items():
            (folder / name).write_text(token)
        broker = cleanup.enter_context(closing(DemoBroker()))
        broker.move_group(0)
        sidecar = cleanup.enter_context(Sidecar(_config(listen, folder, broker)))
        url = _connectable(sidecar.url)
        receiver = DemoReceiver(
            cleanup.enter_context(closing(broker.consumer())),
            cleanup.enter_context(closing(sqlite3.connect(":memory:"))),
            tlsync.Sidecar(url, STREAM, RECEIVER, token=tokens["demo-receiver"]),
        )
        cleanup.enter_context(receiver.guard)
        receiver_url = f"{url}/api/v1/streams/{STREAM}/receivers/{RECEIVER}"
        operator = DemoOperator(receiver_url, tokens["demo-operator"])
        yield DemoStack(url, broker, sidecar, DemoSender(broker, Random()), receiver, operator)


def _config(listen: Address, folder: Path, broker: DemoBroker) -> config.Config:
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


def _connectable(url: str) -> str:
    """Replaces a wildcard address, which cannot be connected to, with the loopback address."""
    host, _, port = url.removeprefix("http://").rpartition(":")
    return f"http://{_LOOPBACK.get(host, host)}:{port}"
