import secrets
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from exporter import bundled_files
from exporter.cli.folder import PRIVATE, PUBLIC, Folder, write_file
from exporter.cli.monitoring.login import Login
from exporter.cli.monitoring.plan import TOKEN_FOLDER, Addresses, MonitoringPlan, make_plan
from exporter.cli_support.options import json_option
from exporter.cli_support.output import print_json
from exporter.config.values import Address, parse_address
from exporter.status.wording import counted

_GUIDE = {
    "alerts": "Prometheus rules, and examples for Prometheus and Alertmanager",
    "dashboards": "Grafana dashboards, and their provisioning",
    "deploy/compose": "The whole stack, for docker compose",
    "deploy/examples": "Configurations for tlsync run",
    "deploy/systemd": "A unit, and the rule that lets it stop a receiver",
    "docs": "The manual; runbook.md says what to do for each alert",
}
_GENERATED = {
    "prometheus.yml": "The scrape job and the rules",
    "alertmanager.yml": "The stop route. No one is paged until you edit `pager` and `tickets`",
}
_ADDRESS: dict[str, Any] = {"type": parse_address, "metavar": "HOST:PORT"}
_FILE: dict[str, Any] = {"type": Path, "metavar": "FILE"}


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option("--force", is_flag=True, help="Replace files that differ, but never a token.")
@click.option("--config", multiple=True, help="The sidecar's configuration.", **_FILE)
@click.option(
    "--address",
    multiple=True,
    help="Where Prometheus and Alertmanager reach the sidecar; once for each replica.",
    show_default="advertise, or listen",
    **_ADDRESS,
)
@click.option("--prometheus", default="127.0.0.1:9090", help="Prometheus's address.", **_ADDRESS)
@click.option("--alertmanager", default="127.0.0.1:9093", help="Alertmanager's.", **_ADDRESS)
@click.option("--ca-file", help="Who signed the sidecar's certificate.", **_FILE)
@click.option("--server-name", metavar="NAME", help="The name in it, if not the address.")
@click.option("--cert-file", help="A client certificate for both programs.", **_FILE)
@click.option("--key-file", help="That certificate's key.", **_FILE)
@click.option("--user", metavar="NAME", help="Prometheus's user, for basic authentication.")
@click.option("--password-file", help="That user's password.", **_FILE)
@json_option
def init(
    folder: Path,
    force: bool,
    config: tuple[Path, ...],
    address: tuple[Address, ...],
    prometheus: Address,
    alertmanager: Address,
    as_json: bool,
    **login: Any,
) -> None:
    """Write the alert rules, dashboards and example configurations into DIR.

    With --config, also write Prometheus's scrape job, Alertmanager's stop route and the tokens for
    that configuration, and print the commands that start all three programs.

    A file that you have changed is kept, unless --force is given.

    \b
    Example:
      tlsync init monitoring
      tlsync init monitoring --config tlsync.yml
    """
    file = _only_config(config, ["address", "prometheus", "alertmanager", *login])
    addresses = Addresses(address, prometheus, alertmanager)
    plan = make_plan(folder, file, addresses, Login(**login)) if file else None
    output = Folder(folder, force, protected=file)
    for name, source in bundled_files.files().items():
        output.copy(name, source)
    if plan:
        _create_tokens(plan, folder / TOKEN_FOLDER)
        for name, text in plan.files.items():
            output.generate(name, text, PRIVATE if name in plan.private else PUBLIC)
    if as_json:
        print_json(output.outcomes | (_plan_as_json(plan) if plan else {}))
        return
    _print_files(folder, output.outcomes)
    if plan:
        _print_plan(folder, plan, output.outcomes["kept"])


def _only_config(files: tuple[Path, ...], options_that_need_it: list[str]) -> Path | None:
    if len(files) > 1:
        raise click.UsageError("Give one --config, and another DIR for each other sidecar.")
    if files:
        return files[0]
    for name in options_that_need_it:
        if click.get_current_context().get_parameter_source(name) is ParameterSource.COMMANDLINE:
            raise click.UsageError(f"--{name.replace('_', '-')} needs --config.")
    return None


def _create_tokens(plan: MonitoringPlan, own_folder: Path) -> None:
    if plan.tokens.added and not own_folder.exists():
        write_file(own_folder / ".gitignore", b"*\n", PUBLIC)
    for file in plan.tokens.to_create:
        write_file(file, f"{secrets.token_hex(32)}\n".encode(), PRIVATE)


def _plan_as_json(plan: MonitoringPlan) -> dict[str, Any]:
    tokens = plan.tokens
    return {
        "token_files": {"stop": str(tokens.stop.file), "operate": str(tokens.operate.file)},
        "created_token_files": list(map(str, tokens.to_create)),
        "notes": plan.notes,
        "commands": plan.commands,
    }


def _print_files(folder: Path, outcomes: dict[str, list[str]]) -> None:
    written, unchanged = counted(len(outcomes["written"]), "file"), len(outcomes["unchanged"])
    already = f"; {unchanged} already up to date" if unchanged else ""
    click.echo(f"Wrote {written} in {folder}{already}.\n")
    for name, what in _GUIDE.items():
        click.echo(f"  {name:17}{what}")
    if outcomes["kept"]:
        click.echo("\nThese differ from this release's, and were kept. --force replaces them.\n")
        click.echo("\n".join(f"  {name}" for name in outcomes["kept"]))


def _print_plan(folder: Path, plan: MonitoringPlan, kept: list[str]) -> None:
    click.echo("\nFor your configuration:\n")
    copy = "Your configuration with the tokens added. Run init again when you change yours"
    rows = {folder / name: _GENERATED.get(name, copy) for name in plan.files}
    rows |= dict.fromkeys(plan.tokens.to_create, "A new token")
    rows[plan.tokens.stop.file] = "Alertmanager's token, which may only stop"
    rows[plan.tokens.operate.file] = "The operator's token"
    width = max(len(str(path)) for path in rows)
    for path, what in rows.items():
        click.echo(f"  {path!s:{width}}  {what}")
    notes = [
        f"{folder / name} was kept, and may not fit. Compare it with {name}.new."
        for name in plan.files
        if name in kept
    ]
    if plan.tokens.to_create:
        notes.append(
            "Only you can read the new tokens. If the sidecar or Alertmanager runs as another user,"
            " see docs/security.md#files-that-init-creates."
        )
    for note in notes + plan.notes:
        click.echo(f"\n{note}")
    click.echo(f"\nTo resume a receiver after a stop:\n\n  {plan.resume}")
    click.echo("\nStart these from the current folder, each in a terminal of its own:\n")
    click.echo("\n".join(f"  {command}" for command in plan.commands))
