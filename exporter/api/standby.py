"""The routes of a standby. It serves the probes, /metrics and the manual, and forwards all else."""

from collections.abc import Sequence
from http.client import HTTPException
from typing import Protocol
from urllib.parse import quote

import msgspec
from flask import Flask, Response, abort, request
from pydantic import SecretStr
from werkzeug.exceptions import ServiceUnavailable

from exporter.api.app import base_app, metrics_response
from exporter.api.auth import Tokens
from exporter.api.gateway import COMMAND_TIMEOUT, read_bytes
from exporter.api.health import Check, Health, health_response
from exporter.api.peer_client import PeerClient
from exporter.metrics.model import Metric
from exporter.metrics.prometheus import Exposition
from exporter.model.lease import Endpoint
from exporter.status.views import Status

FORWARDED = "Tlsync-Forwarded"
FORWARD_TIMEOUT = COMMAND_TIMEOUT + 5

_REQUEST_HEADERS = ("Authorization", "Accept", "Content-Type")
_SERVERS_HEADERS = {"connection", "content-length", "date", "transfer-encoding"}


class Standby(Protocol):
    @property
    def status(self) -> Status: ...

    @property
    def forwards_to(self) -> Endpoint | None: ...

    @property
    def why_no_leader(self) -> str: ...


def create_standby_app(
    standby: Standby,
    client: PeerClient,
    metrics: Sequence[Metric],
    tokens: Tokens,
    users: dict[str, SecretStr],
) -> Flask:
    app, exposition = base_app(tokens, users, static_folder=None), Exposition(metrics)

    @app.get("/metrics")
    def get_metrics() -> Response:
        return metrics_response(exposition, standby.status)

    @app.get("/livez")
    @app.get("/readyz")
    def alive() -> Response:
        return Response("ok\n", mimetype="text/plain")

    @app.get("/health")
    def get_health() -> Response:
        problems = [problem] if (problem := standby.status.storage_problem) else []
        try:
            answer = forward()
        except ServiceUnavailable as error:
            return _failed_health([*problems, str(error.description)], {})
        if not problems or answer.mimetype != "application/health+json":
            return answer
        return _failed_health(problems, msgspec.json.decode(answer.data, type=Health).checks)

    @app.route("/", methods=["GET", "POST"])
    @app.route("/<path:path>", methods=["GET", "POST"], merge_slashes=False)
    def forward(path: str = "") -> Response:
        # A request that has waited for a paused leader has failed for its sender long ago.
        if FORWARDED in request.headers:
            abort(503, "The leader has just changed. Try again.", retry_after=1)
        if (leader := standby.forwards_to) is None:
            abort(503, standby.why_no_leader, retry_after=1)
        headers = {
            name: request.headers[name] for name in _REQUEST_HEADERS if name in request.headers
        }
        target = f"{quote(request.path)}?{quote(request.query_string, safe='%&=+')}"
        body = read_bytes() if request.method == "POST" else None
        try:
            reply = client.request(
                leader, request.method, target, headers | {FORWARDED: "1"}, body, FORWARD_TIMEOUT
            )
        except (OSError, HTTPException, ValueError):
            caveat = " The command may have been carried out." if body is not None else ""
            abort(503, f"The leader at {leader.url} did not answer.{caveat}", retry_after=1)
        passed_on = [each for each in reply.headers if each[0].lower() not in _SERVERS_HEADERS]
        return Response(reply.body, reply.status, passed_on)

    return app


def _failed_health(problems: list[str], checks: dict[str, list[Check]]) -> Response:
    own = [Check("fail", problem) for problem in problems]
    return health_response(
        Health("fail", f"standby: {' '.join(problems)}", checks | {"standby": own})
    )
