"""The routes that programs call: a receiver's gate and report, and Alertmanager's webhook."""

import time

from flask import Blueprint, Response, abort

from exporter.engine import Engine
from exporter.ledger import control
from exporter.ledger.control import AlertOutcome
from exporter.ledger.events import Reported
from exporter.web.auth import Tokens
from exporter.web.bodies import AlertResult, AlertResults, Notification, body
from exporter.web.desk import RECEIVER, Desk
from exporter.web.responses import json_response
from tlsync.report import Gate, Report


def hook_routes(engine: Engine, tokens: Tokens) -> Blueprint:
    routes, desk = Blueprint("hooks", __name__), Desk(engine)

    @routes.get("/gate/<path:names>")
    def gate(names: str) -> Response:
        streams = engine.snapshot.streams
        views = (r for s in streams for r in s.receivers if f"{s.name}/{r.name}" == names)
        view = next(views, None) or abort(404, f"There is no receiver {names!r}.")
        if view.stop:
            return json_response(Gate(True, view.detail, view.accepted), 423)
        desk.require_state()
        return json_response(Gate(False, None, view.accepted))

    @routes.post(f"{RECEIVER}/report")
    def report(stream: str, name: str) -> Response:
        tokens.require("report")
        desk.receiver(stream, name)
        engine.tell(stream, Reported(name, body(Report), time.time()))
        return json_response({})

    @routes.post("/api/v1/alerts")
    def alerts() -> Response:
        who = tokens.require("stop", "operate")
        wanted = dict.fromkeys(
            (alert.labels.get("stream", ""), alert.labels.get("receiver", ""))
            for alert in body(Notification).alerts
            if alert.status == "firing" and alert.labels.get("action") == "stop-receiver"
        )
        return json_response(
            AlertResults([AlertResult(*each, stop(who, *each)) for each in wanted])
        )

    def stop(who: str, stream: str, name: str) -> AlertOutcome:
        outcome = AlertOutcome.UNKNOWN_RECEIVER
        if engine.snapshot.receiver(stream, name):
            now = time.time()
            outcome = desk.ask(stream, lambda it: control.stop_for_alert(it, name, who, now))
        if outcome in (AlertOutcome.UNKNOWN_RECEIVER, AlertOutcome.NO_GAP):
            engine.notes.unmatched_stops[outcome.value] += 1
        return outcome

    return routes
