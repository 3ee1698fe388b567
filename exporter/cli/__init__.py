"""The `tlsync` command."""

import sys
from importlib import import_module
from io import TextIOWrapper
from pathlib import Path
from pkgutil import iter_modules

import click

_ROOT = Path(__file__).parents[1]


def _command_modules() -> dict[str, str]:
    """Returns each command's module by the command's name, without importing any of them."""
    modules = {}
    for folder in (_ROOT / "cli/commands", *_ROOT.glob("features/*/cli")):
        package = ".".join(folder.relative_to(_ROOT.parent).parts)
        for module in iter_modules([str(folder)]):
            modules[module.name.replace("_", "-")] = f"{package}.{module.name}"
    return modules


class _Commands(click.Group):
    """Imports only the command that is asked for."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if isinstance(sys.stdout, TextIOWrapper):  # The terminal may not encode every name.
            sys.stdout.reconfigure(errors="backslashreplace")
        if any("\udc80" <= letter <= "\udcff" for arg in args for letter in str(arg)):
            ctx.fail("An argument is not text in this locale. For UTF-8, set PYTHONUTF8=1.")
        return super().parse_args(ctx, args)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_command_modules())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if (module := _command_modules().get(cmd_name)) is None:
            return None
        command: click.Command = getattr(import_module(module), cmd_name.replace("-", "_"))
        command.short_help = (command.help or "").partition("\n")[0]  # Click would truncate it.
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
