import shlex
import shutil
import sys
import time

import click
from rich.table import Table
from rich.text import Text

from exporter.cli_support.options import listen_option
from exporter.cli_support.output import CliError, console, exit_on_bad_config
from exporter.cli_support.signals import stop_event
from exporter.config.schema import DEFAULT_LISTEN
from exporter.config.values import Address

MIN_PACE, MAX_PACE = 0.1, 1_000

_COLOURS = dict.fromkeys(("deleted", "lost", "gap", "stopped"), "red")
_COLOURS |= dict.fromkeys(("down", "resent"), "yellow")


@click.command()
@listen_option
@click.option("--pace", default=1.0, metavar="FACTOR", help="How much faster the demo runs.")
def demo(listen: Address | None, pace: float) -> None:
    """Watch a loss heal itself, and another stop the receiver until it is repaired.

    It runs a sender, a receiver and the real sidecar on an embedded broker, until Ctrl-C.

    \b
    Example:
      tlsync demo --listen 127.0.0.1:8080
    """
    if not MIN_PACE <= pace <= MAX_PACE:
        raise click.BadParameter(f"must be from {MIN_PACE} to {MAX_PACE}", param_hint="--pace")
    stopping = stop_event()
    # Imported here, so that the other commands start quickly.
    from exporter import logs
    from exporter.demo.scenario import RECEIVER, STREAM, DemoError, Scenario, start_stack

    logs.configure("critical")  # The demo's own output replaces the log.
    with exit_on_bad_config(), start_stack(listen or DEFAULT_LISTEN) as stack:
        _welcome(stack.url, stack.broker.address, f"{STREAM} {RECEIVER}")
        try:
            Scenario(stack, _show, pace, stopping).run()
        except DemoError as error:
            raise CliError(str(error)) from None
    console().print("\nThe demo has ended, and left nothing behind.")


def _welcome(url: str, bootstrap: str, names: str) -> None:
    flag = "" if url == f"http://{DEFAULT_LISTEN}" else f" --url {url}"
    # After `make demo`, the program is not on the PATH.
    program = "tlsync" if shutil.which("tlsync") else shlex.quote(sys.argv[0])
    screen = console()
    screen.print("A sender, a receiver and the sidecar are running. Ctrl-C ends them.\n")
    for title, where in (
        ("Monitor page", f"{url}/"),
        ("Health", f"curl {url}/health"),
        ("Metrics", f"curl {url}/metrics"),
        ("Status", f"{program} status{flag}"),
        ("Repair plan", f"{program} recover {names}{flag}"),
        ("Vault", f"{program} vault status{flag}"),
        ("Scan", f"{program} scan --bootstrap {bootstrap}"),
    ):
        screen.print(Text.assemble((f"  {title:14}", "bold"), where), soft_wrap=True)
    screen.print()


def _show(stage: str, text: str) -> None:
    line, clock = Table.grid(padding=(0, 2)), time.strftime("%H:%M:%S")
    label = Text(f"{stage.upper():7}", f"bold {_COLOURS.get(stage, 'green')}")
    line.add_row(Text(clock, "dim"), label, text)
    screen = console()
    if screen.is_terminal:
        screen.print(line)
    else:  # One line an event, as in a log.
        click.echo(f"{clock}  {label.plain}  {text}")
