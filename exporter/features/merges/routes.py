"""The routes under /api/v1/jobs."""

from flask import Blueprint, Response, abort, request

from exporter.api.gateway import CommandGateway, json_response, read_body, reason_of
from exporter.features.merges.clues import classify
from exporter.features.merges.commands import ExplainDay, ReportRun, RestartJob
from exporter.features.merges.runs import MergeRun, RunStatus
from exporter.features.merges.views import JOBS, RestartBody, RunReportBody

_JOB = "/api/v1/jobs/<path:name>"


def add_routes(routes: Blueprint, gateway: CommandGateway) -> None:
    def stream_of(name: str) -> str:
        own = (s.name for s in gateway.status.streams for job in JOBS.of(s) if job.name == name)
        return next(own, None) or abort(404, f"There is no job {name!r}.")

    @routes.get("/api/v1/jobs")
    def jobs() -> Response:
        return json_response({"jobs": [job for s in gateway.status.streams for job in JOBS.of(s)]})

    @routes.get(f"{_JOB}/why")
    def why(name: str) -> Response:
        gateway.require_state()
        command = ExplainDay(name, request.args.get("day"))
        return json_response(gateway.execute(stream_of(name), command))

    @routes.post(f"{_JOB}/report")
    def report(name: str) -> Response:
        gateway.tokens.require("report")
        body = read_body(RunReportBody)
        clue = body.clue if body.log is None else classify([body.log.encode()])
        clue = None if body.status is RunStatus.SUCCEEDED else clue
        run = MergeRun(body.status, gateway.engine.clock.instant().wall, clue)
        day = gateway.execute(stream_of(name), ReportRun(name, body.day, run))
        kind = f" ({clue.kind})" if clue else ""
        return gateway.answer(f"Noted for {day} of {name}: {run.status}{kind}.")

    @routes.post(f"{_JOB}/restart")
    def restart(name: str) -> Response:
        who, body = gateway.tokens.require("operate"), read_body(RestartBody)
        day = gateway.execute(stream_of(name), RestartJob(name, body.day, who, reason_of(body)))
        return gateway.answer(f"The chain of {name} now begins with {day}.")
