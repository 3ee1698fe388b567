from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any

import click
import msgspec

from exporter import config
from exporter.cli_support.client import Client, StateError, route, url_option
from exporter.cli_support.options import json_option
from exporter.cli_support.output import (
    CliError,
    ExitCode,
    exit_on_bad_config,
    print_json,
    printable,
)
from exporter.cli_support.state import StateParameter
from exporter.config.state import StateLocation
from exporter.features.vault.client import read_vaults
from exporter.features.vault.history import Positioned, locate, read_history
from exporter.features.vault.records import VaultError, VaultPosition
from exporter.features.vault.settings import VaultSettings, vault_settings
from exporter.features.vault.store import VaultStore, opened
from exporter.features.vault.views import LostRecords, VaultView
from exporter.status.views import GapView
from exporter.status.wording import counted


@click.group()
def vault() -> None:
    """See what a vault covers, export its records, or erase them.

    \b
    Example:
      tlsync vault status
    """


def _local_vault(command: Callable[..., None]) -> Callable[..., None]:
    """Adds STREAM, --config and --state, and passes the command the vault's `settings`."""

    @click.argument("stream")
    @click.option(
        "--config", "file", type=Path, required=True, metavar="FILE", help="The sidecar's own."
    )
    @click.option("--state", type=StateParameter(), help="If `tlsync run` was given one.")
    @wraps(command)
    def with_settings(stream: str, file: Path, state: StateLocation | None, **options: Any) -> None:
        with exit_on_bad_config():
            loaded = config.load(file)
            loaded = loaded.model_copy(update={"state": state or loaded.state})
            own = (vault_settings(loaded, each) for each in loaded.streams if each.name == stream)
            if (settings := next(own, None)) is None:
                raise CliError(f"{file} has no stream {stream!r} with a vault.")
        with _exit_on_vault_error(CliError):
            if not (location := settings.location).exists():
                raise CliError(f"There is no vault at {location}. Run this where the sidecar runs.")
        command(stream=stream, settings=settings, **options)

    return with_settings


@vault.command()
@click.argument("stream", required=False)
@url_option
@json_option
def status(client: Client, stream: str | None, as_json: bool) -> None:
    """What each vault holds, and whether that covers the open gaps.

    Exits 1 if one lacks uncommitted records, or takes no new ones.

    \b
    Example:
      tlsync vault status orders
    """
    vaults = {name: own for name, own in read_vaults(client).items() if stream in (None, name)}
    if not vaults:
        raise CliError(f"There is no stream {f'{stream!r} ' if stream else ''}with a vault.")
    gaps = {
        each.name: [gap for receiver in each.receivers for gap in receiver.gaps]
        for each in client.status().streams
    }
    if as_json:
        covered = {name: {gap.id: gap.in_vault for gap in gaps[name]} for name in vaults}
        print_json({n: msgspec.to_builtins(v) | {"gaps": covered[n]} for n, v in vaults.items()})
    else:
        for line in (
            line for name, own in vaults.items() for line in _lines(name, own, gaps[name])
        ):
            click.echo(printable(line))
    has_problem = any(each.problem or each.uncovered_records for each in vaults.values())
    raise SystemExit(ExitCode.PROBLEM if has_problem else ExitCode.OK)


@vault.command()
@_local_vault
@click.argument("receiver", required=False)
@click.option("--all", "is_all", is_flag=True, help="All that it holds. Needs no running sidecar.")
@url_option
def export(
    client: Client, stream: str, settings: VaultSettings, receiver: str | None, is_all: bool
) -> None:
    """Print the records of the open gaps as JSON lines, with bytes in base64.

    It reads the vault itself, so run it where the sidecar runs.

    \b
    Example:
      tlsync vault export orders crm --config tlsync.yml > lost.jsonl
    """
    if is_all and receiver:
        raise click.UsageError("Give either RECEIVER or --all.")
    with _exit_on_vault_error(StateError), opened(settings) as store:
        records = _everything(store) if is_all else _lost(store, client, stream, receiver)
        for partition, (position, record) in records:
            line = {"partition": partition, "generation": position.generation}
            line |= {"offset": record.offset, "timestamp": record.time_ms}
            payload = {"key": record.key, "value": record.value, "headers": record.headers}
            click.echo(msgspec.json.encode(line | payload))


@vault.command()
@_local_vault
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@json_option
def purge(stream: str, settings: VaultSettings, yes: bool, as_json: bool) -> None:
    """Erase a vault, even what an open gap needs.

    A running sidecar then reads the uncommitted records from Kafka again.

    \b
    Example:
      tlsync vault purge orders --config tlsync.yml
    """
    question = f"Erase {settings.location}? Records that Kafka has lost are then gone for good."
    try:
        if not yes:
            click.confirm(question, abort=True, err=True)
        with _exit_on_vault_error(CliError):
            settings.location.erase()
    except click.Abort:
        raise StateError("Nothing was erased. To go on without being asked, give --yes.") from None
    if as_json:
        print_json({"erased": str(settings.location)})
    else:
        click.echo(f"The vault of {printable(stream)} is erased.")


def _lines(name: str, vault: VaultView, gaps: list[GapView]) -> Iterator[str]:
    if vault.records is None or vault.bytes is None:
        yield f"{name}: {vault.problem or 'The vault has not been opened yet.'}"
    else:
        size = f"{vault.bytes / 2**20:,.1f} of {vault.max_bytes / 2**20:,.1f} MiB"
        kind = "encrypted" if vault.encrypted else "not encrypted"
        yield f"{name}: {counted(vault.records, 'record')} in {size}, {kind}."
        if lacking := vault.uncovered_records:
            yield f"  It lacks {counted(lacking, 'uncommitted record')}."
        if vault.problem:
            yield f"  {vault.problem}"
    verdicts = {True: "is held whole", False: "is not covered", None: "is being checked"}
    for gap in gaps:
        yield f"  Gap {gap.id} of {gap.receiver} {verdicts[gap.in_vault]}."


def _lost(
    store: VaultStore, client: Client, stream: str, receiver: str | None
) -> Iterator[tuple[int, Positioned]]:
    view = client.status().stream(stream)
    names = [receiver] if receiver else [r.name for r in view.receivers if r.gaps] if view else []
    answers = (client.get(route(stream, name, "lost"), LostRecords) for name in names)
    if not (spans := locate(store, [each for answer in answers for each in answer.ranges])):
        raise StateError("No open gap has records that Kafka lost. For all records, give --all.")
    for partition, span in sorted(spans.items()):
        yield from ((partition, each) for each in read_history(store, partition, *span))


def _everything(store: VaultStore) -> Iterator[tuple[int, Positioned]]:
    for partition in store.partitions():
        for generation in store.generations(partition):
            for where in store.ranges(partition, generation.number, 0):
                for record in store.read(where):
                    if record.offset < generation.end:
                        yield partition, (VaultPosition(generation.number, record.offset), record)


@contextmanager
def _exit_on_vault_error(kind: type[click.ClickException]) -> Iterator[None]:
    try:
        yield
    except VaultError as error:
        raise kind(str(error)) from None
