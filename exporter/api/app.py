"""The Flask application, with the routes that only read."""

import gzip
from collections.abc import Sequence

import msgspec
from flask import Flask, Response, abort, request
from msgspec.structs import replace
from pydantic import SecretStr
from werkzeug.exceptions import HTTPException

from exporter.api.auth import BasicAuth, Tokens
from exporter.api.control import control_routes
from exporter.api.gateway import CommandGateway, json_response
from exporter.api.health import STUCK_AFTER, health, health_response
from exporter.api.history import History
from exporter.api.manual import manual_routes
from exporter.metrics.model import Metric
from exporter.metrics.prometheus import Exposition
from exporter.status.views import Status

CONTENT_SECURITY_POLICY = "; ".join(
    (
        "default-src 'none'",
        *(f"{kind}-src 'self'" for kind in ("script", "style", "img", "connect")),
        *(f"{kind} 'none'" for kind in ("base-uri", "form-action", "frame-ancestors")),
        "require-trusted-types-for 'script'",  # No string can become markup, even by mistake.
    )
)


def create_app(
    gateway: CommandGateway,
    metrics: Sequence[Metric],
    history: History,
    users: dict[str, SecretStr],
) -> Flask:
    app, engine = base_app(gateway.tokens, users, static_folder="static"), gateway.engine
    app.register_blueprint(control_routes(gateway))
    exposition = Exposition(metrics)

    def status_age() -> float:
        return engine.clock.now() - engine.snapshot.at

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.get("/metrics")
    def get_metrics() -> Response:
        if engine.snapshot.is_discovering:  # Half of a fleet would look as if the rest were gone.
            abort(503, "The sidecar has yet to discover and poll its streams.", retry_after=5)
        return metrics_response(exposition, gateway.status)

    @app.get("/health")
    def get_health() -> Response:
        is_narrowed = "stream" in request.args or "receiver" in request.args
        return health_response(health(_narrowed(gateway.status), status_age(), is_narrowed))

    @app.get("/livez")
    @app.get("/readyz")
    def alive() -> Response:
        if status_age() > 4 * STUCK_AFTER:
            return Response("the ledger has stopped\n", 503, mimetype="text/plain")
        return Response("ok\n", mimetype="text/plain")

    @app.get("/api/v1/status")
    def status() -> Response:
        return json_response(_narrowed(gateway.status).as_json())

    @app.get("/api/v1/gaps")
    def gaps() -> Response:
        receivers = [r for stream in _narrowed(gateway.status).streams for r in stream.receivers]
        found = [gap for receiver in receivers for gap in (*receiver.gaps, *receiver.ended_gaps)]
        found.sort(key=lambda gap: (gap.ended_at is not None, gap.opened_at))
        return json_response({"gaps": found})

    @app.get("/api/v1/history")
    def get_history() -> Response:
        view = history.view(gateway.status, engine.clock.instant().wall)
        return Response(msgspec.json.encode(view), mimetype="application/json")

    return app


def base_app(tokens: Tokens, users: dict[str, SecretStr], static_folder: str | None) -> Flask:
    """What a standby has too: the login, the errors, the headers, and the manual."""
    app = Flask(__name__, static_folder=static_folder)
    app.before_request(BasicAuth(users, tokens).require)
    app.register_blueprint(manual_routes())

    @app.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> Response:
        response = json_response({"error": error.description}, error.code or 500)
        response.headers.extend(h for h in error.get_headers() if h[0] != "Content-Type")
        return response

    @app.after_request
    def harden(response: Response) -> Response:
        response.headers.setdefault("Cache-Control", "no-store")
        response.headers["X-Content-Type-Options"] = "nosniff"
        response.headers["Content-Security-Policy"] = CONTENT_SECURITY_POLICY
        return response

    return app


def metrics_response(exposition: Exposition, status: Status) -> Response:
    accept, names = request.headers.get("Accept", ""), request.args.getlist("name[]")
    body, content_type = exposition.render(status, accept, names)
    if not request.accept_encodings["gzip"]:
        return Response(body, content_type=content_type)
    packed = gzip.compress(body, compresslevel=1)  # The default takes longer than the rest.
    return Response(packed, headers={"Content-Encoding": "gzip"}, content_type=content_type)


def _narrowed(status: Status) -> Status:
    """Apply ?stream= and ?receiver=. An unknown name is an error, so a mistyped probe fails."""
    streams = status.streams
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
    return replace(status, streams=streams)
