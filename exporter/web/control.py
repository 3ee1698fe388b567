"""The routes by which a person stops, resumes and repairs a receiver."""

from flask import Blueprint, Response

from exporter.engine import Engine
from exporter.ledger import control
from exporter.ledger.datastreams import sockets
from exporter.ledger.picture.wording import counted, moment
from exporter.ledger.repair import recovery
from exporter.web import bodies
from exporter.web.auth import Tokens
from exporter.web.bodies import body
from exporter.web.desk import RECEIVER, STREAM, Desk, order_of
from exporter.web.responses import json_response


def control_routes(engine: Engine, tokens: Tokens) -> Blueprint:
    routes, desk = Blueprint("control", __name__), Desk(engine)

    @routes.post(f"{RECEIVER}/stop")
    def stop(stream: str, name: str) -> Response:
        order = order_of(tokens.require("stop", "operate"), body(bodies.Reasoned))
        desk.receiver(stream, name)
        changed = desk.ask(stream, lambda ledger: control.stop(ledger, name, order))
        latch = desk.receiver(stream, name).stop
        how = f" ({latch.enforcement})" if latch else ""
        return desk.answer(f"{name} {'is' if changed else 'was already'} stopped{how}.", changed)

    @routes.post(f"{RECEIVER}/resume")
    def resume(stream: str, name: str) -> Response:
        who, asked = tokens.require("operate"), body(bodies.Resume)
        desk.receiver(stream, name)
        order = order_of(who, asked)
        changed = desk.ask(stream, lambda ledger: control.resume(ledger, name, order, asked.force))
        steps = desk.ask(stream, lambda ledger: recovery.halts(ledger.receivers[name]))
        outcome = "is resumed" if changed else "was not stopped"
        return desk.answer(f"{name} {outcome}.", changed, steps)

    @routes.post(f"{RECEIVER}/ack")
    def ack(stream: str, name: str) -> Response:
        who, asked = tokens.require("operate"), body(bodies.Ack)
        desk.receiver(stream, name)
        order = order_of(who, asked)
        gaps = desk.ask(stream, lambda ledger: control.acknowledge(ledger, name, order, asked.gap))
        steps = desk.ask(stream, lambda ledger: recovery.plan(ledger, name).steps)
        return desk.answer(f"Acknowledged {counted(len(gaps), 'gap')} of {name}.", steps=steps)

    @routes.get(f"{RECEIVER}/recovery")
    def plan(stream: str, name: str) -> Response:
        desk.receiver(stream, name)
        return json_response(desk.ask(stream, lambda ledger: recovery.plan(ledger, name)))

    @routes.post(f"{RECEIVER}/recover")
    def recover(stream: str, name: str) -> Response:
        who, asked = tokens.require("operate"), body(bodies.Recover)
        desk.receiver(stream, name)
        order = order_of(who, asked)
        desk.ask(stream, lambda ledger: control.announce_moves(ledger, name, order, asked.moves))
        return desk.answer("The move is on record.")

    @routes.post(f"{STREAM}/hold")
    def hold(stream: str) -> Response:
        who, asked = tokens.require("operate"), body(bodies.Hold)
        order = order_of(who, asked)
        desk.ask(stream, lambda ledger: control.hold(ledger, order, asked.seconds))
        if not asked.seconds:
            return desk.answer(f"Gaps stop the receivers of {stream} again.")
        until = moment(order.at + asked.seconds)
        return desk.answer(f"Until {until}, no gap stops a receiver of {stream}.")

    @routes.post(f"{STREAM}/reconnect")
    def reconnect(stream: str) -> Response:
        who, asked = tokens.require("operate"), body(bodies.Reconnect)
        order = order_of(who, asked)
        desk.ask(stream, lambda ledger: sockets.reconnect(ledger, order, asked.begin))
        begin = asked.begin or "its saved position"
        return desk.answer(f"The sidecar is connecting to {stream} again, from {begin}.")

    return routes
