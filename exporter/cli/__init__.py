"""The `tlsync` command."""

import sys
from importlib import import_module
from io import TextIOWrapper
from pkgutil import iter_modules

import click

from exporter.cli import commands


class _Commands(click.Group):
    """Imports only the command that is asked for."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if isinstance(sys.stdout, TextIOWrapper):  # A terminal may lack the letters of a name.
            sys.stdout.reconfigure(errors="backslashreplace")
        if any("\udc80" <= letter <= "\udcff" for arg in args for letter in str(arg)):
            ctx.fail("An argument is not text in this locale. For UTF-8, set PYTHONUTF8=1.")
        return super().parse_args(ctx, args)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name.replace("_", "-") for module in iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        name = cmd_name.replace("-", "_")
        command: click.Command = getattr(import_module(f"{commands.__name__}.{name}"), name)
        command.short_help = (command.help or "").partition("\n")[0]  # Wrapped, not cut off.
        return command


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True}
)
@click.version_option(package_name="tlsync")
def main() -> None:
    """Finds lost changesets in Kafka streams, and stops their receivers.

    \b
    Example:
      tlsync demo

    Exit status: 0 good, 1 something is wrong with the stream, 2 wrong use or cannot tell.
    """
