"""The `tlsync` command."""

import click

from exporter.cli.check_config import check_config
from exporter.cli.run import run
from exporter.cli.status import status


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="tlsync")
def main() -> None:
    """Finds lost changesets in Kafka streams, and stops their receivers.

    \b
    Example:
      tlsync demo

    Exit status: 0 good, 1 something is wrong with the stream, 2 wrong use or cannot tell.
    """


for command in (run, status, check_config):
    main.add_command(command)
