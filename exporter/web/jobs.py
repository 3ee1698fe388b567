"""The routes of watermarks, full loads and daily merges."""

import re
import time
from collections.abc import Callable
from datetime import date
from typing import TypeVar

from flask import Blueprint, Response, abort, request

from exporter.config.times import parse_day
from exporter.engine import Engine
from exporter.ledger.completeness import orders
from exporter.ledger.completeness.settings import JobSettings
from exporter.ledger.control import Order, Refused
from exporter.ledger.describe import describe
from exporter.ledger.merges import days
from exporter.ledger.merges.clues import classify
from exporter.ledger.merges.describe import inquiry
from exporter.ledger.merges.runs import Run, Status, WrongDay, check_near
from exporter.ledger.merges.views import DayView
from exporter.ledger.stream import StreamLedger
from exporter.ledger.views import ReceiverView
from exporter.ledger.wording import counted
from exporter.web.bodies import Answer, Reasoned, body
from exporter.web.control import _RECEIVER, ANSWER_WITHIN, _order
from exporter.web.job_bodies import LoadReport, Restart, RunReport
from exporter.web.responses import json_response
from exporter.web.tokens import Tokens

_T = TypeVar("_T")
_JOB = "/api/v1/jobs/<path:name>"


def job_routes(engine: Engine, tokens: Tokens) -> Blueprint:
    routes = Blueprint("jobs", __name__)

    def known(stream: str, name: str) -> ReceiverView:
        view = engine.snapshot.receiver(stream, name)
        return view or abort(404, f"There is no receiver {name!r} on a stream {stream!r}.")

    def stream_of(name: str) -> str:
        own = (s.name for s in engine.snapshot.streams for job in s.jobs if job.name == name)
        return next(own, None) or abort(404, f"There is no job {name!r}.")

    def ask(stream: str, command: Callable[[StreamLedger], _T]) -> _T:
        try:
            return engine.ask(stream, command).result(ANSWER_WITHIN)
        except (Refused, WrongDay) as refusal:
            abort(409 if isinstance(refusal, Refused) else 400, str(refusal))
        except TimeoutError:
            abort(503, "The ledger did not answer in time. The order may yet be carried out.")

    def require_state() -> None:
        if not engine.snapshot.state_loaded:
            abort(503, "The state file cannot be read, and it may hold gaps, blind spots and runs.")

    def answer(message: str) -> Response:
        if problem := engine.snapshot.storage_problem:
            message += f" This is not saved, and will not outlive a restart: {problem}"
        return json_response(Answer(True, message))

    @routes.get(f"{_RECEIVER}/completeness")
    def completeness(stream: str, name: str) -> Response:
        require_state()
        return json_response(known(stream, name).completeness)

    @routes.post(f"{_RECEIVER}/vouch")
    def vouch(stream: str, name: str) -> Response:
        order = _redacted(tokens.require("operate"), body(Reasoned))
        known(stream, name)
        ask(stream, lambda ledger: orders.vouch(ledger, name, order))
        return answer(f"The watermark of {name} may pass its blind spots.")

    @routes.post(f"{_RECEIVER}/full-load")
    def full_load(stream: str, name: str) -> Response:
        tokens.require("report")
        told = body(LoadReport)
        known(stream, name)
        ask(stream, lambda ledger: orders.report_loads(ledger, name, told.tables, told.done))
        noted = f"Noted {counted(len(told.tables), 'table')}."
        return answer(f"{noted} {known(stream, name).completeness.full_load.detail}")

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

        require_state()
        return json_response(ask(stream_of(name), explain))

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

        day, kind = ask(stream_of(name), note), f" ({run.clue.kind})" if run.clue else ""
        return answer(f"Noted for {day} of {name}: {run.status}{kind}.")

    @routes.post(f"{_JOB}/restart")
    def restart(name: str) -> Response:
        who, asked = tokens.require("operate"), body(Restart)
        order = _redacted(who, asked)

        def begin(ledger: StreamLedger) -> date:
            day = _day(asked.day, ledger.settings.completeness.jobs[name], order.at)
            orders.restart_chain(ledger, name, day, order)
            return day

        return answer(f"The chain of {name} now begins with {ask(stream_of(name), begin)}.")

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


def _redacted(who: str, asked: Reasoned) -> Order:
    """People paste Logview addresses into their reasons."""
    reason = re.sub(r"(?i)token(=|%3D)[^\s&]*", "[redacted]", asked.reason)
    return _order(who, Reasoned(reason=reason))
