import signal
from pathlib import Path
from queue import SimpleQueue
from threading import Event as Signal

import click

from exporter.cli.common import StreamFlags, exiting_on_bad_config, stream_options
from exporter.config import Config
from exporter.config.schema import DEFAULT_LISTEN
from exporter.config.values import Address, parse_address

listen_option = click.option(
    "--listen",
    type=parse_address,
    metavar="HOST:PORT",
    help="Where to serve.",
    show_default=str(DEFAULT_LISTEN),
)


@click.command()
@stream_options
@listen_option
@click.option(
    "--web-config", type=Path, metavar="FILE", help="TLS and passwords, in Prometheus's form."
)
@click.option(
    "--state", type=Path, metavar="FILE", help="The state file.", show_default="tlsync.db"
)
@click.option(
    "--log-level",
    type=click.Choice(["debug", "info", "warning", "error"], case_sensitive=False),
    default="info",
)
@click.option(
    "--log-format",
    type=click.Choice(["auto", "json", "text"], case_sensitive=False),
    default="auto",
    help="auto is text on a terminal, and JSON elsewhere.",
)
def run(
    flags: StreamFlags,
    listen: Address | None,
    web_config: Path | None,
    state: Path | None,
    log_level: str,
    log_format: str,
) -> None:
    """Run the sidecar. SIGHUP reloads its configuration.

    \b
    Example:
      tlsync run --bootstrap kafka:9092 --topic DATA_CHANGE --group kb-consumer-group-1
      tlsync run --config tlsync.yml
    """
    # Imported here, so that the other commands start quickly.
    from exporter import logs
    from exporter.sidecar import Sidecar

    def load() -> Config:
        given = {"listen": listen, "web_config": web_config, "state": state}
        return flags.load().model_copy(update={key: value for key, value in given.items() if value})

    signals: SimpleQueue[int] = SimpleQueue()
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: signals.put(number))
    logs.configure(log_level, log_format)
    with exiting_on_bad_config():
        sidecar = Sidecar(load())
    with sidecar:
        while signals.get() == signal.SIGHUP:
            sidecar.reload(load)


def stop_signal() -> Signal:
    """Set by SIGTERM or Ctrl-C."""
    stopping = Signal()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    return stopping
