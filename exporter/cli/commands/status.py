from collections.abc import Iterable

import click
from rich.table import Table
from rich.text import Text

from exporter.cli_support.client import Client, url_option
from exporter.cli_support.options import json_option
from exporter.cli_support.output import ExitCode, console, print_json, printable
from exporter.ledger.picture.views import ReceiverView, Snapshot, State, StreamView
from exporter.ledger.picture.wording import duration, moment
from exporter.web.health import STATUS_OF, health

_COLOURS = {"pass": "green", "warn": "yellow", "fail": "bold red"}
_TITLES = ("Stream", "Receiver", "State", "Origin", "Received", "Committed", "Queue", "Oldest")


@click.command()
@url_option
@json_option
def status(client: Client, as_json: bool) -> None:
    """Show what a running sidecar knows.

    Exits 1 where /health fails, and 2 where a receiver's state is unknown.

    \b
    Example:
      tlsync status --url http://127.0.0.1:19638
    """
    snapshot = client.snapshot()
    if as_json:
        print_json(snapshot)
    else:
        _print(snapshot)
    states = {
        receiver.state
        for stream in snapshot.streams
        for receiver in stream.receivers
        if not receiver.quiet
    }
    if health(snapshot, snapshot.at).status == "fail":
        raise SystemExit(ExitCode.PROBLEM)
    raise SystemExit(ExitCode.UNKNOWN if State.UNKNOWN in states else ExitCode.OK)


def _print(snapshot: Snapshot) -> None:
    table = Table(box=None, pad_edge=False)
    for title in _TITLES:
        table.add_column(title, overflow="fold")
    for stream in snapshot.streams:
        for receiver in stream.receivers:
            table.add_row(*_row(stream, receiver, snapshot.at))
        if not stream.receivers:
            table.add_row(stream.name, "-", "-", *_origins(stream))
    screen = console()
    screen.print(table)
    for stream in snapshot.streams:
        if stream.held_until:
            until = moment(stream.held_until)
            screen.print(f"\n{stream.name} is on hold until {until}: no gap stops a receiver.")
    for name, checks in health(snapshot, snapshot.at).checks.items():
        for check in checks:
            if check.status != "pass":
                label = Text(f"\n{check.status.upper()} ", _COLOURS[check.status])
                output = printable(f"{name}: {check.output}")
                screen.print(Text.assemble(label, output), soft_wrap=True)


def _row(stream: StreamView, receiver: ReceiverView, now: float) -> list[Text]:
    queue = receiver.queue
    committed = (receiver.committed_revisions.get(each.origin, "?") for each in stream.origins)
    return [
        Text(stream.name),
        Text(receiver.name),
        Text(receiver.state, _COLOURS[STATUS_OF[receiver.state]]),
        *_origins(stream),
        _lines(committed),
        Text("?" if queue.depth is None else f"{'' if queue.exact else '~'}{queue.depth:,}"),
        Text("-" if queue.oldest_at is None else duration(now - queue.oldest_at)),
    ]


def _origins(stream: StreamView) -> tuple[Text, Text]:
    origins = stream.origins
    return _lines(each.origin for each in origins), _lines(each.received for each in origins)


def _lines(values: Iterable[str]) -> Text:
    return Text("\n".join(map(printable, values)) or "-")
