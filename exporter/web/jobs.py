"""The routes of watermarks, full loads and daily merges."""

import time
from datetime import date

from flask import Blueprint, Response, abort, request

from exporter.config.times import parse_day
from exporter.engine import Engine
from exporter.ledger.completeness import orders
from exporter.ledger.completeness.settings import JobSettings
from exporter.ledger.merges import days
from exporter.ledger.merges.clues import classify
from exporter.ledger.merges.describe import inquiry
from exporter.ledger.merges.runs import Run, Status, WrongDay, check_near
from exporter.ledger.merges.views import DayView
from exporter.ledger.picture.describe import describe
from exporter.ledger.picture.wording import counted
from exporter.ledger.stream import StreamLedger
from exporter.web.auth import Tokens
from exporter.web.bodies import Reasoned, body
from exporter.web.desk import RECEIVER, Desk, order_of
from exporter.web.job_bodies import LoadReport, Restart, RunReport
from exporter.web.responses import json_response

_JOB = "/api/v1/jobs/<path:name>"


def job_routes(engine: Engine, tokens: Tokens) -> Blueprint:
    routes, desk = Blueprint("jobs", __name__), Desk(engine)

    def stream_of(name: str) -> str:
        own = (s.name for s in engine.snapshot.streams for job in s.jobs if job.name == name)
        return next(own, None) or abort(404, f"There is no job {name!r}.")

    @routes.get(f"{RECEIVER}/completeness")
    def completeness(stream: str, name: str) -> Response:
        desk.require_state()
        return json_response(desk.receiver(stream, name).completeness)

    @routes.post(f"{RECEIVER}/vouch")
    def vouch(stream: str, name: str) -> Response:
        order = order_of(tokens.require("operate"), body(Reasoned))
        desk.receiver(stream, name)
        desk.ask(stream, lambda ledger: orders.vouch(ledger, name, order))
        return desk.answer(f"The watermark of {name} may pass its blind spots.")

    @routes.post(f"{RECEIVER}/full-load")
    def full_load(stream: str, name: str) -> Response:
        tokens.require("report")
        told = body(LoadReport)
        desk.receiver(stream, name)
        desk.ask(stream, lambda ledger: orders.report_loads(ledger, name, told.tables, told.done))
        noted = f"Noted {counted(len(told.tables), 'table')}."
        return desk.answer(f"{noted} {desk.receiver(stream, name).completeness.full_load.detail}")

    @routes.get("/api/v1/jobs")
    def jobs() -> Response:
        return json_response({"jobs": [job for s in engine.snapshot.streams for job in s.jobs]})

    @routes.get(f"{_JOB}/why")
    def why(name: str) -> Response:
        text = request.args.get("day")

        def explain(ledger: StreamLedger) -> DayView:
            now = time.time()
            asked = inquiry(ledger, name, describe(ledger, now).receivers, now)
            return asked.explain(_day(text, asked.settings, now))

        desk.require_state()
        return json_response(desk.ask(stream_of(name), explain))

    @routes.post(f"{_JOB}/report")
    def report(name: str) -> Response:
        tokens.require("report")
        told = body(RunReport)
        clue = told.clue if told.log is None else classify([told.log.encode()])
        run = Run(told.status, time.time(), None if told.status is Status.SUCCEEDED else clue)

        def note(ledger: StreamLedger) -> date:
            settings = ledger.settings.completeness.jobs[name]
            day = _day(told.day, settings, run.since)
            ledger.state.completeness.jobs[name].note(settings, day, run, run.since)
            return day

        day, kind = desk.ask(stream_of(name), note), f" ({run.clue.kind})" if run.clue else ""
        return desk.answer(f"Noted for {day} of {name}: {run.status}{kind}.")

    @routes.post(f"{_JOB}/restart")
    def restart(name: str) -> Response:
        who, asked = tokens.require("operate"), body(Restart)
        order = order_of(who, asked)

        def begin(ledger: StreamLedger) -> date:
            day = _day(asked.day, ledger.settings.completeness.jobs[name], order.at)
            orders.restart_chain(ledger, name, day, order)
            return day

        return desk.answer(
            f"The chain of {name} now begins with {desk.ask(stream_of(name), begin)}."
        )

    return routes


def _day(text: str | None, settings: JobSettings, now: float) -> date:
    """By default the last day that is over, in the job's zone."""
    word, today = (
        "yesterday" if text is None else text.strip().lower(),
        days.today(settings.zone, now),
    )
    try:
        day = {"yesterday": today - days.DAY, "today": today}.get(word) or parse_day(word)
    except ValueError as error:
        raise WrongDay(f"The day {error}.") from None
    check_near(settings, day, now)
    return day
