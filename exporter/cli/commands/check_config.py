from pathlib import Path

import click

from exporter import config
from exporter.cli_support.options import json_option
from exporter.cli_support.output import CliError, ExitCode, print_json
from exporter.status.wording import counted


@click.command("check-config")
@click.argument("file", type=Path)
@json_option
def check_config(file: Path, as_json: bool) -> None:
    """Check a configuration file, without contacting anything.

    \b
    Example:
      tlsync check-config tlsync.yml
    """
    # Imported here, so that the other commands start quickly.
    from exporter.config.web import load_web_config
    from exporter.runtime.wiring import Wiring

    try:
        loaded = config.load(file)
        Wiring(loaded)
        load_web_config(loaded.web_config)
    except config.ConfigError as error:
        if not as_json:
            raise CliError(str(error)) from None
        print_json({"valid": False, "errors": str(error).splitlines()})
        raise SystemExit(ExitCode.UNKNOWN) from None
    streams = {each.name: [receiver.name for receiver in each.receivers] for each in loaded.streams}
    if as_json:
        print_json({"valid": True, "errors": [], "streams": streams})
    else:
        receivers = counted(sum(map(len, streams.values())), "receiver")
        rules = f", {counted(len(loaded.discover), 'rule')} of discovery" if loaded.discover else ""
        click.echo(
            f"The configuration is valid: {counted(len(streams), 'stream')}, {receivers}{rules}."
        )
