from collections.abc import Iterator, Sequence
from urllib.parse import urlencode

import click
import msgspec
from rich.table import Table
from rich.text import Text

from exporter.api.health import LEVEL_OF, health
from exporter.cli_support.client import Client, url_option
from exporter.cli_support.options import json_option
from exporter.cli_support.output import ExitCode, console, print_json, printable
from exporter.core.control.stops import Enforcement
from exporter.status.views import ReceiverView, State, Status, StreamView
from exporter.status.wording import duration, moment

_COLOURS = {"pass": "green", "warn": "yellow", "fail": "bold red"}
MAX_ORIGINS = 12

_TITLES = ("Stream", "Receiver", "State", "Origin", "Received", "Committed", "Queue", "Oldest")


@click.command()
@click.argument("stream", required=False)
@click.argument("receiver", required=False)
@url_option
@json_option
def status(client: Client, stream: str | None, receiver: str | None, as_json: bool) -> None:
    """Show what a running sidecar knows, or only of one stream or receiver.

    Exits 1 where /health fails, and 2 where a receiver's state is unknown.

    \b
    Example:
      tlsync status --url http://127.0.0.1:19638
    """
    names = {"stream": stream, "receiver": receiver}
    query = urlencode({key: name for key, name in names.items() if name is not None})
    path = f"/api/v1/status?{query}".removesuffix("?")
    raw = client.get(path, msgspec.Raw)  # Status would drop the keys of features.
    current = client.decode(bytes(raw), Status)
    if as_json:
        print_json(raw)
    else:
        _print(current)
    states = {each.state for view in current.streams for each in view.receivers if not each.quiet}
    if health(current).status == "fail":
        raise SystemExit(ExitCode.PROBLEM)
    raise SystemExit(ExitCode.UNKNOWN if State.UNKNOWN in states else ExitCode.OK)


def _print(current: Status) -> None:
    table = Table(box=None, pad_edge=False)
    for title in _TITLES:
        table.add_column(title, overflow="fold")
    for stream in current.streams:
        receivers: Sequence[ReceiverView | None] = stream.receivers
        for receiver in receivers or [None]:
            for row in _rows(stream, receiver, current.at):
                table.add_row(*row)
    screen = console()
    screen.print(table)
    for stream in current.streams:
        if stream.held_until:
            until = moment(stream.held_until)
            screen.print(f"\n{stream.name} is on hold until {until}: no gap stops a receiver.")
    for name, checks in health(current).checks.items():
        for check in checks:
            if check.status != "pass":
                label = Text(f"\n{check.status.upper()} ", _COLOURS[check.status])
                output = printable(f"{name}: {check.output}")
                screen.print(Text.assemble(label, output), soft_wrap=True)


def _rows(stream: StreamView, receiver: ReceiverView | None, now: float) -> Iterator[list[Text]]:
    """One for each origin, so that its revisions stay beside a name that wraps."""
    first, *others = _origins(stream, receiver) or [[Text("-")] * 3]
    if receiver:
        queue = receiver.queue
        yield [
            Text(stream.name),
            Text(receiver.name),
            Text(_state(receiver), _COLOURS[LEVEL_OF[receiver.state]]),
            *first,
            Text("?" if queue.depth is None else f"{'' if queue.exact else '~'}{queue.depth:,}"),
            Text("-" if queue.oldest_at is None else duration(now - queue.oldest_at)),
        ]
    else:
        yield [Text(stream.name), Text("-"), Text("-"), *first]
    for cells in others:
        yield [Text(), Text(), Text(), *cells]


def _state(receiver: ReceiverView) -> str:
    is_unenforced = receiver.stop and receiver.stop.enforcement != Enforcement.ENFORCED
    return "told to stop" if is_unenforced else receiver.state


def _origins(stream: StreamView, receiver: ReceiverView | None) -> list[list[Text]]:
    """The newest, as each run of a sender has an origin for every partition."""
    rows = []
    for each in stream.origins[-MAX_ORIGINS:]:
        committed = receiver.committed_revisions.get(each.origin, "?") if receiver else ""
        rows.append([Text(printable(cell)) for cell in (each.origin, each.received, committed)])
    if hidden := len(stream.origins) - len(rows):
        rows.append([Text(f"and {hidden:,} more: see --json")])
    return rows
