import click
from rich.table import Table
from rich.text import Text

from exporter.cli.client import Client, url_option
from exporter.cli.common import CANNOT_TELL, GOOD, WRONG, console, json_option, print_json
from exporter.ledger.views import ReceiverView, Snapshot, State, StreamView
from exporter.ledger.wording import duration
from exporter.web.health import STATUS_OF, health

_COLOURS = {"pass": "green", "warn": "yellow", "fail": "bold red"}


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
    states = {receiver.state for stream in snapshot.streams for receiver in stream.receivers}
    if health(snapshot, snapshot.at).status == "fail":
        raise SystemExit(WRONG)
    raise SystemExit(CANNOT_TELL if State.UNKNOWN in states else GOOD)


def _print(snapshot: Snapshot) -> None:
    table = Table(box=None, pad_edge=False)
    for title in ("Stream", "Receiver", "State", "Received", "Committed", "Queue", "Oldest"):
        table.add_column(title, overflow="fold")
    for stream in snapshot.streams:
        for receiver in stream.receivers:
            table.add_row(*_row(stream, receiver, snapshot.at))
    screen = console()
    screen.print(table)
    for name, checks in health(snapshot, snapshot.at).checks.items():
        for check in checks:
            if check.status != "pass":
                label = Text(f"\n{check.status.upper()} ", _COLOURS[check.status])
                screen.print(Text.assemble(label, f"{name}: {check.output}"), soft_wrap=True)


def _row(stream: StreamView, receiver: ReceiverView, now: float) -> list[Text]:
    queue = receiver.queue
    committed = (receiver.committed_revisions.get(each.origin, "?") for each in stream.origins)
    return [
        Text(stream.name),
        Text(receiver.name),
        Text(receiver.state, _COLOURS[STATUS_OF[receiver.state]]),
        Text("\n".join(each.received for each in stream.origins) or "-"),
        Text("\n".join(committed) or "-"),
        Text("?" if queue.depth is None else f"{'' if queue.exact else '~'}{queue.depth:,}"),
        Text("-" if queue.oldest_at is None else duration(now - queue.oldest_at)),
    ]
