"""The monitor page: its files, and the history for its charts."""

import time

import msgspec
from flask import Blueprint, Response

from exporter.engine import Engine
from exporter.web.history import History

POLICY = "; ".join(
    (
        "default-src 'none'",
        *(f"{kind}-src 'self'" for kind in ("script", "style", "img", "connect")),
        *(f"{kind} 'none'" for kind in ("base-uri", "form-action", "frame-ancestors")),
        "require-trusted-types-for 'script'",  # No string can become markup, even by mistake.
    )
)


def page_routes(engine: Engine) -> Blueprint:
    routes = Blueprint("page", __name__, static_folder="static")
    history = History()
    engine.listeners.append(lambda _, snapshot: history.record(snapshot))

    @routes.get("/")
    def page() -> Response:
        return routes.send_static_file("index.html")

    @routes.get("/api/v1/history")
    def get_history() -> Response:
        view = history.view(engine.snapshot, time.time())
        return Response(msgspec.json.encode(view), mimetype="application/json")

    return routes
