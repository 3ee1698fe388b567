"""The other replicas. Each sends the others a heartbeat twice a second, and gets theirs back.

The database elects the leader. Heartbeats are for what it cannot say: whether the leader answers,
and, while the database is away, who still has the state.
"""

import threading
import time
from collections.abc import Callable
from http.client import HTTPException
from typing import NamedTuple

import msgspec
from msgspec import Struct

from exporter.api.peer_client import PeerClient
from exporter.config import Config
from exporter.model.lease import Endpoint
from exporter.runtime.handover import Handover

HEARTBEAT_PATH = "/api/v1/replicas/heartbeat"
INTERVAL = 0.5
TIMEOUT = 1.5
FORGET_AFTER = 60.0


class Heartbeat(Struct, frozen=True):
    id: str  # Of the process.
    endpoint: Endpoint
    term: int  # Of the state that it has loaded. 0: it has none.
    is_leader: bool
    watches: list[str]  # Its configured streams, and the clusters on which it discovers more.
    handovers: dict[str, Handover] = {}  # By stream. Only for the leader.


def watched_by(config: Config) -> list[str]:
    clusters = (f"the topics of {config.bootstrap_for(rule)}" for rule in config.discover)
    return [*(stream.name for stream in config.streams), *clusters]


class _Peer(Struct):
    endpoint: Endpoint
    heard_at: float
    heartbeat: Heartbeat | None = None  # None: it did not answer the latest.
    asked_at: float = 0  # When the latest request that has ended began.


class HeartbeatRequest(NamedTuple):
    heartbeat: Heartbeat
    secret: str


class Peers:
    """Any thread may use it. Each peer has a thread, so that a silent one delays no other."""

    def __init__(
        self, client: PeerClient, own: Callable[[], HeartbeatRequest], stopping: threading.Event
    ):
        self._client, self._own, self._stopping = client, own, stopping
        self._peers: dict[str, _Peer] = {}  # By URL.
        self._lock = threading.Lock()

    @property
    def with_latest_state(self) -> Heartbeat | None:
        """Of those that answer."""
        answers = (each.heartbeat for each in self._peers.copy().values() if each.heartbeat)
        return max((each for each in answers if each.term), key=lambda h: h.term, default=None)

    @property
    def has_silent(self) -> bool:
        return any(each.heartbeat is None for each in self._peers.copy().values())

    @property
    def asked_at(self) -> float:
        """Each has been asked since then."""
        asked = (each.asked_at for each in self._peers.copy().values())
        return min(asked, default=time.monotonic())

    def add(self, endpoint: Endpoint) -> None:
        with self._lock:
            if peer := self._peers.get(endpoint.url):
                peer.endpoint = endpoint  # Its certificate may have been renewed.
                return
            peer = self._peers[endpoint.url] = _Peer(endpoint, time.monotonic())
        threading.Thread(target=self._watch, args=[peer], name="peer", daemon=True).start()

    def forget_silent(self) -> None:
        """Call it only while the database answers, as that is where they would be found again."""
        with self._lock:
            since = time.monotonic() - FORGET_AFTER
            self._peers = {url: each for url, each in self._peers.items() if each.heard_at > since}

    def send(self, endpoint: Endpoint, own: HeartbeatRequest) -> Heartbeat | None:
        """Blocks. None if no other replica of this state answers there."""
        headers = {"Authorization": f"Bearer {own.secret}"}
        body = msgspec.json.encode(own.heartbeat)
        try:
            reply = self._client.request(endpoint, "POST", HEARTBEAT_PATH, headers, body, TIMEOUT)
            answer = msgspec.json.decode(reply.body, type=Heartbeat)
        except (OSError, HTTPException, ValueError, msgspec.DecodeError):
            return None
        # Where replicas advertise the same address, such as 127.0.0.1, each would find itself.
        return None if answer.id == own.heartbeat.id else answer

    def _watch(self, peer: _Peer) -> None:
        while self._peers.get(peer.endpoint.url) is peer and not self._stopping.is_set():
            began = time.monotonic()
            peer.heartbeat = self.send(peer.endpoint, self._own())
            peer.asked_at = began
            if peer.heartbeat:
                peer.heard_at = began
            else:
                self._client.abort(peer.endpoint)  # Or forwarded requests would hold every thread.
            self._stopping.wait(INTERVAL)
