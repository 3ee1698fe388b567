from contextlib import nullcontext, suppress
from pathlib import Path

import click

from exporter import config
from exporter.cli.checking import load_checked
from exporter.cli_support.options import json_option
from exporter.cli_support.output import CliError, ExitCode, print_json
from exporter.config.secrets import allow_absent_secrets
from exporter.status.wording import counted

_HINT = "To check the file where its secrets are absent, add --no-secrets."
_ONLY_VARIABLE = (
    "Only TLSYNC_TOKEN may resume a receiver. It is set here; the sidecar needs it too."
)


@click.command("check-config")
@click.argument("file", type=Path)
@click.option(
    "--no-secrets",
    is_flag=True,
    help="Pass over unset variables, and absent files of passwords, keys and certificates.",
)
@json_option
def check_config(file: Path, no_secrets: bool, as_json: bool) -> None:
    """Check a configuration file, without contacting anything.

    It warns if a receiver can be stopped and no token may resume it. A warning leaves the exit
    status at 0.

    \b
    Example:
      tlsync check-config tlsync.yml
      tlsync check-config tlsync.yml --no-secrets
    """
    try:
        with allow_absent_secrets() if no_secrets else nullcontext(set[str]()) as absent:
            loaded = load_checked(file)
    except config.ConfigError as error:
        if not as_json:
            hint = "" if no_secrets or not _lacks_only_secrets(file) else f"\n{_HINT}"
            raise CliError(f"{error}{hint}") from None
        print_json({"valid": False, "errors": str(error).splitlines(), "warnings": []})
        raise SystemExit(ExitCode.UNKNOWN) from None
    streams = {each.name: [receiver.name for receiver in each.receivers] for each in loaded.streams}
    warnings, notes = _resume_findings(loaded)
    if as_json:
        findings = {"errors": [], "warnings": warnings, "notes": notes}
        unchecked = {"unchecked": sorted(absent)} if no_secrets else {}
        print_json({"valid": True, **findings, "streams": streams, **unchecked})
    else:
        receivers = counted(sum(map(len, streams.values())), "receiver")
        rules = f", {counted(len(loaded.discover), 'rule')} of discovery" if loaded.discover else ""
        click.echo(
            f"The configuration is valid: {counted(len(streams), 'stream')}, {receivers}{rules}."
        )
        if absent:
            click.echo(f"Absent, and so not checked: {', '.join(sorted(absent))}.")
        for line in [*(f"Warning: {warning}" for warning in warnings), *notes]:
            click.echo(line, err=True)


def _resume_findings(loaded: config.Config) -> tuple[list[str], list[str]]:
    """The warnings, and the notes."""
    from exporter.api.auth import resume_warning  # Only now, as it imports Flask.

    if warning := resume_warning(loaded):
        return [warning], []
    # An operator's shell often has TLSYNC_TOKEN, which says nothing of the sidecar's environment.
    return [], [_ONLY_VARIABLE] if loaded.stops_without_resume else []


def _lacks_only_secrets(file: Path) -> bool:
    with suppress(config.ConfigError), allow_absent_secrets():
        load_checked(file)
        return True
    return False
