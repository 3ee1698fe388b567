"""The routes that stop, resume and repair a receiver, and those that a receiver itself uses."""

import time
from collections.abc import Callable
from typing import TypeVar

from flask import Blueprint, Response, abort

from exporter.engine import Engine
from exporter.ledger import control, recovery, sockets
from exporter.ledger.control import AlertOutcome, Order
from exporter.ledger.events import Reported
from exporter.ledger.stream import StreamLedger
from exporter.ledger.views import ReceiverView
from exporter.ledger.wording import counted, moment
from exporter.web import bodies
from exporter.web.bodies import Answer, body
from exporter.web.responses import json_response
from exporter.web.tokens import Tokens
from tlsync.report import Gate, Report

ANSWER_WITHIN = 20

_T = TypeVar("_T")
_RECEIVER = "/api/v1/streams/<path:stream>/receivers/<path:name>"  # A name may hold a slash.


def control_routes(engine: Engine, tokens: Tokens) -> Blueprint:
    routes = Blueprint("control", __name__)

    def known(stream: str, name: str) -> ReceiverView:
        view = engine.snapshot.receiver(stream, name)
        return view or abort(404, f"There is no receiver {name!r} on a stream {stream!r}.")

    def known_stream(stream: str) -> None:
        if all(each.name != stream for each in engine.snapshot.streams):
            abort(404, f"There is no stream {stream!r}.")

    def ask(stream: str, command: Callable[[StreamLedger], _T]) -> _T:
        try:
            return engine.ask(stream, command).result(ANSWER_WITHIN)
        except control.Refused as refusal:
            abort(409, str(refusal))
        except TimeoutError:
            abort(503, "The ledger did not answer in time. The order may yet be carried out.")

    def answer(changed: bool, message: str, stream: str = "", name: str = "") -> Response:
        if problem := engine.snapshot.storage_problem:
            message += f" This is not saved, and will not outlive a restart: {problem}"
        steps = ask(stream, lambda ledger: recovery.plan(ledger, name).steps) if name else []
        return json_response(Answer(changed, message, [step for step in steps if not step.done]))

    @routes.get("/gate/<path:names>")
    def gate(names: str) -> Response:
        streams = engine.snapshot.streams
        views = (r for s in streams for r in s.receivers if f"{s.name}/{r.name}" == names)
        view = next(views, None) or abort(404, f"There is no receiver {names!r}.")
        if view.stop:
            return json_response(Gate(True, view.detail, view.accepted), 423)
        if not engine.snapshot.state_loaded:
            abort(503, "The state file cannot be read, and it may hold a stop.")
        return json_response(Gate(False, None, view.accepted))

    @routes.post("/api/v1/alerts")
    def alerts() -> Response:
        who = tokens.require("stop", "operate")
        wanted = dict.fromkeys(
            (alert.labels.get("stream", ""), alert.labels.get("receiver", ""))
            for alert in body(bodies.Notification).alerts
            if alert.status == "firing" and alert.labels.get("action") == "stop-receiver"
        )
        results = [bodies.AlertResult(*names, stop_for_alert(who, *names)) for names in wanted]
        return json_response(bodies.AlertResults(results))

    def stop_for_alert(who: str, stream: str, name: str) -> AlertOutcome:
        outcome = AlertOutcome.UNKNOWN_RECEIVER
        if engine.snapshot.receiver(stream, name):
            outcome = ask(stream, lambda it: control.stop_for_alert(it, name, who, time.time()))
        if outcome in (AlertOutcome.UNKNOWN_RECEIVER, AlertOutcome.NO_GAP):
            engine.notes.unmatched_stops[outcome.value] += 1
        return outcome

    @routes.post(f"{_RECEIVER}/stop")
    def stop(stream: str, name: str) -> Response:
        order = _order(tokens.require("stop", "operate"), body(bodies.Reasoned))
        known(stream, name)
        changed = ask(stream, lambda ledger: control.stop(ledger, name, order))
        latch = known(stream, name).stop
        how = f" ({latch.enforcement})" if latch else ""
        return answer(changed, f"{name} {'is' if changed else 'was already'} stopped{how}.")

    @routes.post(f"{_RECEIVER}/resume")
    def resume(stream: str, name: str) -> Response:
        who, asked = tokens.require("operate"), body(bodies.Resume)
        known(stream, name)
        changed = ask(stream, lambda it: control.resume(it, name, _order(who, asked), asked.force))
        return answer(changed, f"{name} is resumed." if changed else f"{name} was not stopped.")

    @routes.post(f"{_RECEIVER}/ack")
    def ack(stream: str, name: str) -> Response:
        who, asked = tokens.require("operate"), body(bodies.Ack)
        known(stream, name)
        gaps = ask(stream, lambda it: control.acknowledge(it, name, _order(who, asked), asked.gap))
        return answer(True, f"Acknowledged {counted(len(gaps), 'gap')} of {name}.", stream, name)

    @routes.get(f"{_RECEIVER}/recovery")
    def plan(stream: str, name: str) -> Response:
        known(stream, name)
        return json_response(ask(stream, lambda ledger: recovery.plan(ledger, name)))

    @routes.post(f"{_RECEIVER}/recover")
    def recover(stream: str, name: str) -> Response:
        who, asked = tokens.require("operate"), body(bodies.Recover)
        known(stream, name)
        order = _order(who, asked)
        ask(stream, lambda ledger: control.announce_moves(ledger, name, order, asked.moves))
        return answer(True, "The move is on record.")

    @routes.post(f"{_RECEIVER}/report")
    def report(stream: str, name: str) -> Response:
        tokens.require("report")
        known(stream, name)
        engine.tell(stream, Reported(name, body(Report), time.time()))
        return json_response({})

    @routes.post("/api/v1/streams/<path:stream>/hold")
    def hold(stream: str) -> Response:
        who, asked = tokens.require("operate"), body(bodies.Hold)
        known_stream(stream)
        order = _order(who, asked)
        ask(stream, lambda ledger: control.hold(ledger, order, asked.seconds))
        until = f"Until {moment(order.at + asked.seconds)}, no gap stops a receiver of {stream}."
        return answer(
            True, until if asked.seconds else f"Gaps stop the receivers of {stream} again."
        )

    @routes.post("/api/v1/streams/<path:stream>/reconnect")
    def reconnect(stream: str) -> Response:
        who, asked = tokens.require("operate"), body(bodies.Reconnect)
        known_stream(stream)
        ask(stream, lambda ledger: sockets.reconnect(ledger, _order(who, asked), asked.begin))
        begin = asked.begin or "its saved position"
        return answer(True, f"The sidecar is connecting to {stream} again, from {begin}.")

    return routes


def _order(who: str, asked: bodies.Reasoned) -> Order:
    """A reason is shown on terminals, so it becomes one printable line."""
    text = "".join(letter if letter.isprintable() else " " for letter in asked.reason)
    return Order(who, " ".join(text.split()), time.time())
