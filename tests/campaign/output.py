"""Results go to standard output, progress to standard error, and the servers' logs to a folder."""

import sys
import tempfile
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

import click


@contextmanager
def log_folder():
    folder = Path(tempfile.mkdtemp(prefix="tlsync-campaign-"))
    progress(f"Logs and state files are kept in {folder}.")
    with (folder / "servers.log").open("w") as log, redirect_stdout(log):
        yield folder


def table(head, rows=()):
    """In Markdown, as docs/contributing/faults.md has it."""
    return "\n".join([row(head), "|---" * len(head) + "|", *map(row, rows)])


def row(cells):
    return f"| {' | '.join(map(str, cells))} |"


def print_result(text):
    """Write to the real standard output, which `log_folder` has replaced with the log."""
    click.echo(text, sys.__stdout__)


def progress(*parts):
    click.echo("   ".join(parts), err=True)
