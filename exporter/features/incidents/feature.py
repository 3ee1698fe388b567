"""Serves the incidents. They outlive their streams, so they are kept in storage/archive.py."""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from itertools import groupby

from flask import Blueprint, Response, abort, request

from exporter.api.gateway import COMMAND_TIMEOUT, CommandGateway, json_response
from exporter.features.base import Feature
from exporter.features.incidents.describe import ReportBuilder
from exporter.features.incidents.period import DEFAULT_SINCE, parse_since
from exporter.features.incidents.views import ROUTE, Report
from exporter.storage.archive_entries import Row
from exporter.storage.parts import StorageError


class Incidents(Feature[object, None]):
    name, title = "incidents", "Incidents"

    @staticmethod
    def add_routes(routes: Blueprint, gateway: CommandGateway) -> None:
        @routes.get(ROUTE)
        def incidents() -> Response:
            return json_response(_report(gateway))


def _report(gateway: CommandGateway) -> Report:
    stream, receiver = request.args.get("stream"), request.args.get("receiver")
    now = gateway.engine.clock.instant()
    try:
        since = parse_since(request.args.get("since", DEFAULT_SINCE), now.wall)
    except ValueError as error:
        abort(400, f"since {error}.")
    gateway.require_state()
    builder, status = ReportBuilder(since, now, stream, receiver), gateway.status
    for name, rows in groupby(_rows(gateway, stream), key=lambda row: row.stream):
        builder.add_stream(name, [row.decode() for row in rows])
    # A mistyped name must not read as "no incidents".
    running = [each for each in status.streams if stream in (None, each.name)]
    if stream is not None and not (running or builder.has_streams):
        abort(404, f"There is no stream {stream!r}, and none is on record.")
    receivers = builder.receivers | {r.name for each in running for r in each.receivers}
    if receiver is not None and receiver not in receivers:
        abort(404, f"There is no receiver {receiver!r}, and none is on record.")
    return builder.report(status.storage_problem)


def _rows(gateway: CommandGateway, stream: str | None) -> Iterator[Row]:
    position = stream or "", ""
    try:
        while page := gateway.engine.read_archive(position).result(COMMAND_TIMEOUT):
            for row in page:
                if stream not in (None, row.stream):
                    return
                yield row
            position = page[-1].stream, page[-1].id
    except StorageError as error:
        abort(503, f"The state {error}.")
    except (CancelledError, TimeoutError):
        abort(503, "The sidecar is stopping, or did not answer in time. Try again.")
