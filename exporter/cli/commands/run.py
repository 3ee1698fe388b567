import signal
from pathlib import Path

import click

from exporter.cli_support.options import StreamFlags, listen_option, stream_options
from exporter.cli_support.output import exit_on_bad_config
from exporter.cli_support.signals import received_signals
from exporter.cli_support.state import StateParameter
from exporter.config import Config
from exporter.config.state import StateLocation
from exporter.config.values import Address, parse_address, parse_external_url


@click.command()
@stream_options
@click.option(
    "--discover",
    multiple=True,
    metavar="REGEX",
    help="Watch all matching topics and their groups, with kafka_exporter's series; repeatable.",
)
@listen_option
@click.option(
    "--web-config", type=Path, metavar="FILE", help="TLS and passwords, in Prometheus's form."
)
@click.option(
    "--state",
    type=StateParameter(),
    help="The state file, or a postgresql:// URL that replicas share.",
    show_default="tlsync.db",
)
@click.option(
    "--advertise",
    type=parse_address,
    metavar="HOST:PORT",
    help="Where the other replicas reach this one.",
    show_default="its own address",
)
@click.option(
    "--external-url",
    type=parse_external_url,
    metavar="URL",
    help="Where people reach it. Alerts and dashboards link there.",
    show_default="its own address",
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
    discover: tuple[str, ...],
    listen: Address | None,
    web_config: Path | None,
    state: StateLocation | None,
    advertise: Address | None,
    external_url: str | None,
    log_level: str,
    log_format: str,
) -> None:
    """Run the sidecar. SIGHUP reloads its configuration.

    \b
    Example:
      tlsync run --bootstrap kafka:9092 --topic DATA_CHANGE --group kb-consumer-group-1
      tlsync run --bootstrap kafka:9092 --discover '.*'
      tlsync run --config tlsync.yml
    """
    # Imported here, so that the other commands start quickly.
    from exporter import logs
    from exporter.runtime.sidecar import Sidecar

    def load() -> Config:
        given = {
            "listen": listen,
            "web_config": web_config,
            "state": state,
            "advertise": advertise,
            "external_url": external_url,
        }
        config = flags.discover(discover) if discover else flags.load()
        return config.model_copy(update={key: value for key, value in given.items() if value})

    signals = received_signals(signal.SIGHUP, signal.SIGINT, signal.SIGTERM)
    logs.configure(log_level, log_format)
    with exit_on_bad_config():
        sidecar = Sidecar(load())
    with sidecar:
        while next(signals) == signal.SIGHUP:
            sidecar.reload(load)
