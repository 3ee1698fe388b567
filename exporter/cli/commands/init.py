import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from exporter import bundled_files
from exporter.cli_support.options import json_option
from exporter.cli_support.output import CliError, print_json
from exporter.status.wording import counted

_GUIDE = {
    "alerts": "Prometheus rules, and examples for Prometheus and Alertmanager",
    "dashboards": "Grafana dashboards, and their provisioning",
    "deploy/compose": "The whole stack, for docker compose",
    "deploy/examples": "Configurations for tlsync run",
    "deploy/systemd": "A unit, and the rule that lets it stop a receiver",
    "docs": "The manual; runbook.md says what to do for each alert",
}


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option("--force", is_flag=True, help="Replace files that differ from this release's.")
@json_option
def init(folder: Path, force: bool, as_json: bool) -> None:
    """Write the alert rules, dashboards and example configurations into DIR.

    A file that is there already and differs is kept, unless --force is given.

    \b
    Example:
      tlsync init monitoring
    """
    result: dict[str, list[str]] = {"written": [], "unchanged": [], "kept": []}
    for name, source in bundled_files.files().items():
        with _exit_on_write_error(folder / name):
            result[_write(source.read_bytes(), folder / name, force)].append(name)
    if as_json:
        print_json(result)
        return
    written, unchanged = counted(len(result["written"]), "file"), len(result["unchanged"])
    already = f"; {unchanged} already up to date" if unchanged else ""
    click.echo(f"Wrote {written} in {folder}{already}.\n")
    for name, what in _GUIDE.items():
        click.echo(f"  {name:17}{what}")
    if result["kept"]:
        click.echo("\nThese differ from this release's, and were kept. --force replaces them.\n")
        click.echo("\n".join(f"  {name}" for name in result["kept"]))


def _write(content: bytes, path: Path, force: bool) -> str:
    if path.exists() and _normalized(path.read_bytes()) == _normalized(content):
        return "unchanged"
    if os.path.lexists(path) and not force:
        return "kept"
    path.parent.mkdir(parents=True, exist_ok=True)
    # A full disk must not leave half a file, which the next run would keep as the user's.
    temporary = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        temporary.write_bytes(content)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
    return "written"


def _normalized(content: bytes) -> bytes:
    return content.removeprefix("\N{BYTE ORDER MARK}".encode()).replace(b"\r\n", b"\n")


@contextmanager
def _exit_on_write_error(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CliError(f"{path} cannot be written: {error.strerror}") from None
