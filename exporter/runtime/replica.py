"""One of the sidecars that share a state in PostgreSQL. The first row that fits is its role:

| If it                                     | It is       | And it                        |
|-------------------------------------------|-------------|-------------------------------|
| Has a confirmed lease                     | the leader  | does all that a sidecar does  |
| Knows of a later term than its state's    | a standby   | watches nothing, and forwards |
| Has the state of its own term in memory   | cut off     | watches, and may stop         |
| Cannot use the database                   | stateless   | watches, but stops for no gap |
| Is none of these                          | a standby   | waits for a leader            |

The election and the heartbeats have threads of their own, so that loading a state or waiting for
one of them never holds up another.
"""

import hmac
import secrets
import threading
import time
from collections.abc import Callable, Iterable
from typing import Any

import structlog
from flask import Response, abort, request
from msgspec.structs import replace

from exporter.api.auth import PROBES, Tokens
from exporter.api.gateway import COMMAND_TIMEOUT, json_response, read_body
from exporter.api.peer_client import PeerClient
from exporter.api.server import Server
from exporter.api.standby import create_standby_app
from exporter.config import ConfigError
from exporter.config.state import DatabaseUrl
from exporter.config.web import WebConfig
from exporter.model.lease import Endpoint, Lease
from exporter.runtime.engine import status_without_streams
from exporter.runtime.handover import Handover, UnsentHandovers
from exporter.runtime.peers import HEARTBEAT_PATH, Heartbeat, HeartbeatRequest, Peers, watched_by
from exporter.runtime.service import Service, all_metrics
from exporter.runtime.wiring import Wiring
from exporter.status.views import Status
from exporter.status.wording import listed
from exporter.storage.backend import name_of
from exporter.storage.postgres.election import LEASE, Election
from exporter.storage.postgres.state import PostgresState
from exporter.workers import ProcessNotes

ELECTION_INTERVAL = 0.5
ROLE_INTERVAL = 0.1
MAX_ROLE_WAIT = 1.5

log = structlog.get_logger()


class Replica:
    """Runs from `start` to `stop`."""

    def __init__(
        self,
        wiring: Wiring,
        url: DatabaseUrl,
        notes: ProcessNotes,
        tokens: Tokens,
        web: WebConfig,
        server: Server,
    ) -> None:
        self._wiring, self._url, self._notes = wiring, url, notes
        self._tokens, self._users = tokens, web.basic_auth_users
        self._id, self._started_at = secrets.token_hex(8), time.time()
        self._service: Service | None = None
        self._handovers: list[UnsentHandovers] = []
        self._logged: object = None
        self._role_lock, self._role_decided = threading.Lock(), threading.Condition()
        self._stopping, self._resigning = threading.Event(), threading.Event()
        advertise = wiring.config.advertise
        self._election = Election(url, lambda host: server.endpoint(advertise, host))
        client = PeerClient(web.tls_server_config)
        self._peers = Peers(client, self._heartbeat_request, self._stopping)
        self._standby = create_standby_app(self, client, all_metrics(wiring), tokens, self._users)
        self._standby.post(HEARTBEAT_PATH)(self._answer_heartbeat)

    @property
    def status(self) -> Status:
        if service := self._service:
            return service.status
        problem = self._election.problem or self._unwatched_by_leader()
        problem = problem and f"{name_of(self._url)} {problem}."
        return status_without_streams(self._notes, self._started_at, problem)

    @property
    def forwards_to(self) -> Endpoint | None:
        return peer.endpoint if (peer := self._peers.with_latest_state) else None

    @property
    def why_no_leader(self) -> str:
        if leader := self._election.other_leader:
            return (
                f"The leader at {leader.url} does not answer this standby. It may be starting or"
                " gone. If this lasts, check its `listen` and `advertise`, and the network."
            )
        return "No replica is the leader yet. One takes over within 10 s of the last one's end."

    def app(self, environ: dict[str, Any], start_response: Callable[..., Any]) -> Iterable[bytes]:
        """The WSGI application of its present role."""
        path = environ["PATH_INFO"]
        if path not in (*PROBES, HEARTBEAT_PATH):
            with self._role_decided:  # After a pause, it must first look for a later leader.
                self._role_decided.wait_for(self._is_role_current, MAX_ROLE_WAIT)
        service = None if path == HEARTBEAT_PATH else self._service
        return (service.app if service else self._standby)(environ, start_response)

    def start(self) -> None:
        self._elect()
        self._take_role()
        self._electing = _repeat(self._elect, ELECTION_INTERVAL, self._resigning)
        self._taking_roles = _repeat(self._take_role, ROLE_INTERVAL, self._stopping)

    def stop(self) -> None:
        """The lease is renewed until the last save is done."""
        self._stopping.set()
        self._taking_roles.join()
        self._stop_service()
        self._hand_over()
        self._resigning.set()
        self._electing.join()
        self._election.resign()

    def reconfigure(self, wiring: Wiring) -> None:
        with self._role_lock:
            if self._service:
                self._service.reconfigure(wiring)
            self._wiring = wiring

    def _unwatched_by_leader(self) -> str | None:
        """Two sidecars that share a schema by mistake would leave one's streams unwatched."""
        leader = self._peers.with_latest_state
        unwatched = {*watched_by(self._wiring.config)} - {*leader.watches} if leader else ()
        if not unwatched:
            return None
        return (
            f"has a leader that does not watch {listed(sorted(unwatched))}: give the replicas the"
            " same streams, or each set of them its own ?schema="
        )

    def _elect(self) -> None:
        self._election.step(other_has_state=self._peers.with_latest_state is not None)
        if self._election.problem is None:
            self._peers.forget_silent()
        if leader := self._election.other_leader:
            self._peers.add(leader)

    def _take_role(self) -> None:
        with self._role_lock:
            election, peer, lease = self._election, self._peers.with_latest_state, self._lease
            term = lease.term if lease else 0
            if (won := election.lease) and won.is_confirmed:
                if won is not lease:
                    self._lead(won)
            elif (peer and peer.term > term) or election.has_later_term(term):
                if lease:
                    lease.end()
                self._stop_service()
            elif lease:
                lease.problem = election.problem or lease.problem
                lease.has_silent_peer = self._peers.has_silent
                lease.uncontested_until = min(election.tried_at, self._peers.asked_at) + LEASE
            elif election.problem:
                no_lease = Lease(confirmed_until=0, uncontested_until=0, problem=election.problem)
                self._start_service(self._load(no_lease))
                log.warning("watching without the state")
        with self._role_decided:
            self._role_decided.notify_all()
        self._hand_over()
        self._log_standby()

    def _log_standby(self) -> None:
        """A service writes its own log lines."""
        leader = self.forwards_to
        news = None if self._service else (leader and leader.url, self.status.storage_problem)
        if news and news != self._logged:
            write = log.error if news[1] else log.info
            write("standby", leader=news[0], detail=news[1])
        self._logged = news

    @property
    def _lease(self) -> Lease | None:
        return service.engine.lease if (service := self._service) else None

    def _is_role_current(self) -> bool:
        if (service := self._service) is None:
            return True
        lease = service.engine.lease
        return lease.may_stop and (lease.is_confirmed or not service.status.is_leader)

    def _load(self, lease: Lease) -> Service:
        wiring = self._wiring.rewired(self._wiring.config)  # Its tasks serve one engine only.
        state = PostgresState(self._url, lease)
        return Service(wiring, state, self._notes, self._tokens, self._users)

    def _lead(self, lease: Lease) -> None:
        """If it cannot, it gives the lock up: the other replica may be able to."""
        try:
            service = self._load(lease)
        except Exception as error:
            cause = error if isinstance(error, ConfigError) else type(error).__name__
            self._election.decline(f"cannot be loaded by this replica ({cause})")
            raise
        if not service.status.state_loaded:
            service.engine.close()
            self._election.decline(service.engine.storage_error)
            return
        self._election.accept()
        self._stop_service()
        while self._handovers:
            service.engine.adopt(self._handovers.pop(0).stamped())
        self._start_service(service)
        log.info("leader", term=lease.term)

    def _start_service(self, service: Service) -> None:
        service.start()
        self._service = service

    def _stop_service(self) -> None:
        service, self._service = self._service, None
        if service:
            service.stop()
            if handovers := service.engine.handovers():
                self._handovers.append(UnsentHandovers(handovers, service.engine.clock))

    def _hand_over(self) -> None:
        while self._handovers and (peer := self._peers.with_latest_state) and peer.is_leader:
            own, secret = self._heartbeat_request()
            message = HeartbeatRequest(replace(own, handovers=self._handovers[0].stamped()), secret)
            if self._peers.send(peer.endpoint, message) is None:
                return
            del self._handovers[0]

    def _adopt(self, handovers: dict[str, Handover]) -> bool:
        service = self._service
        if service is None or not service.status.is_leader or self._stopping.is_set():
            return False
        if service.engine.snapshot.is_discovering:
            return False
        for stream, handover in handovers.items():
            service.engine.execute(stream, handover).result(COMMAND_TIMEOUT)
        return True

    def _heartbeat_request(self) -> HeartbeatRequest:
        lease, election = self._lease, self._election
        term, is_leader = (lease.term, lease.is_confirmed) if lease else (0, False)
        watches = watched_by(self._wiring.config)
        return HeartbeatRequest(
            Heartbeat(self._id, election.own, term, is_leader, watches), election.secret
        )

    def _answer_heartbeat(self) -> Response:
        own, secret = self._heartbeat_request()
        given = request.headers.get("Authorization", "").encode()
        if not secret or not hmac.compare_digest(given, f"Bearer {secret}".encode()):
            abort(403, "This is for the replicas that share this sidecar's database.")
        heartbeat = read_body(Heartbeat)
        self._peers.add(heartbeat.endpoint)
        if heartbeat.handovers and not self._adopt(heartbeat.handovers):
            abort(503, "This replica is not the leader.")
        return json_response(own)


def _repeat(step: Callable[[], None], interval: float, until: threading.Event) -> threading.Thread:
    def run() -> None:
        while not until.wait(interval):
            try:
                step()
            except Exception:
                log.exception("worker failed", worker=step.__name__)
                until.wait(1)

    thread = threading.Thread(target=run, name="replica", daemon=True)
    thread.start()
    return thread
