import time
from typing import Any

from flask import Flask, Response, abort, request
from msgspec.structs import replace
from prometheus_client import make_wsgi_app
from prometheus_client.exposition import choose_encoder
from pydantic import SecretStr
from werkzeug.exceptions import HTTPException

from exporter.engine import Engine
from exporter.ledger.picture.views import Snapshot
from exporter.metrics.prometheus import registry
from exporter.web.auth import BasicAuth, Tokens
from exporter.web.control import control_routes
from exporter.web.health import STUCK_AFTER, health
from exporter.web.hooks import hook_routes
from exporter.web.jobs import job_routes
from exporter.web.page import POLICY, page_routes
from exporter.web.responses import json_response


def create_app(engine: Engine, tokens: Tokens, users: dict[str, SecretStr] | None = None) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.before_request(BasicAuth(users or {}, tokens).require)
    app.register_blueprint(control_routes(engine, tokens))
    app.register_blueprint(hook_routes(engine, tokens))
    app.register_blueprint(job_routes(engine, tokens))
    app.register_blueprint(page_routes(engine))
    expositions = {
        is_openmetrics: make_wsgi_app(registry(lambda: engine.snapshot, is_openmetrics))
        for is_openmetrics in (False, True)
    }

    @app.get("/metrics")
    def metrics() -> Any:
        content_type = choose_encoder(request.headers.get("Accept", ""))[1]
        return expositions["openmetrics" in content_type]

    @app.get("/health")
    def get_health() -> Response:
        is_narrowed = "stream" in request.args or "receiver" in request.args
        answer = health(_narrowed(engine.snapshot), time.time(), is_narrowed)
        status = 503 if answer.status == "fail" else 200
        return json_response(answer, status, "application/health+json")

    @app.get("/livez")
    @app.get("/readyz")
    def alive() -> Response:
        if time.time() - engine.snapshot.at > 4 * STUCK_AFTER:
            return Response("the ledger has stopped\n", 503, mimetype="text/plain")
        return Response("ok\n", mimetype="text/plain")

    @app.get("/api/v1/status")
    def status() -> Response:
        return json_response(_narrowed(engine.snapshot))

    @app.get("/api/v1/gaps")
    def gaps() -> Response:
        receivers = [r for stream in _narrowed(engine.snapshot).streams for r in stream.receivers]
        found = [gap for receiver in receivers for gap in (*receiver.gaps, *receiver.ended_gaps)]
        found.sort(key=lambda gap: (gap.ended_at is not None, gap.opened_at))
        return json_response({"gaps": found})

    @app.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> Response:
        response = json_response({"error": error.description}, error.code or 500)
        response.headers.extend(h for h in error.get_headers() if h[0] != "Content-Type")
        return response

    @app.after_request
    def harden(response: Response) -> Response:
        response.headers.setdefault("Cache-Control", "no-store")
        response.headers["X-Content-Type-Options"] = "nosniff"
        response.headers["Content-Security-Policy"] = POLICY
        return response

    return app


def _narrowed(snapshot: Snapshot) -> Snapshot:
    """A name that matches nothing is an error, lest a probe with a typo pass for ever."""
    streams = snapshot.streams
    if (name := request.args.get("stream")) is not None:
        streams = [stream for stream in streams if stream.name == name]
        if not streams:
            abort(404, f"There is no stream {name!r}.")
    if (name := request.args.get("receiver")) is not None:
        streams = [
            replace(stream, receivers=own)
            for stream in streams
            if (own := [receiver for receiver in stream.receivers if receiver.name == name])
        ]
        if not streams:
            abort(404, f"There is no receiver {name!r}.")
    return replace(snapshot, streams=streams)
