"""Everything to write and to print for one configuration. Nothing is written here."""

import os
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

from exporter.cli.checking import load_checked
from exporter.cli.monitoring.configs import alertmanager_yml, prometheus_yml
from exporter.cli.monitoring.login import Login
from exporter.cli.monitoring.target import LOOPBACK_FOR, Target, find_target, reachable
from exporter.cli.monitoring.tokens import TokenPlan, plan_tokens, with_tokens
from exporter.cli_support.output import CliError, exit_on_bad_config
from exporter.config import Config
from exporter.config.secrets import allow_absent_secrets, has_placeholder
from exporter.config.values import Address
from exporter.config.web import load_web_config
from exporter.status.wording import listed

TOKEN_FOLDER = "tokens"


@dataclass(frozen=True)
class Addresses:
    sidecars: tuple[Address, ...]
    prometheus: Address
    alertmanager: Address


@dataclass(frozen=True)
class MonitoringPlan:
    files: dict[str, str]  # The text of each, by its name in DIR.
    private: set[str]  # The names of those that may hold a password.
    tokens: TokenPlan
    notes: list[str]
    resume: str
    commands: list[str]


def make_plan(folder: Path, file: Path, addresses: Addresses, login: Login) -> MonitoringPlan:
    """Raises CliError."""
    if not str(folder.absolute()).isprintable() or set(str(folder)) & set("*?[\\"):
        raise CliError("DIR must be printable and hold none of * ? [ \\, or no rule would load.")
    with exit_on_bad_config(), allow_absent_secrets() as absent:
        config = load_checked(file)
        if config.web_config and not os.access(config.web_config, os.R_OK):
            raise CliError("The file of `web_config` cannot be read, and TLS depends on it.")
        web = load_web_config(config.web_config)
        target = find_target(config, addresses.sidecars)
        tls = login.tls_config(web.tls_server_config, target.addresses)
        password = login.basic_auth(web)
        tokens = plan_tokens(config.tokens, folder / TOKEN_FOLDER)

    scheme = "https" if web.tls_server_config else "http"
    client: dict[str, object] = {"tls_config": tls} if tls else {}
    scraper = client | {"basic_auth": password} if password else client
    files = {
        "prometheus.yml": prometheus_yml(
            target, reachable(addresses.alertmanager), scheme, scraper
        ),
        "alertmanager.yml": alertmanager_yml(target, tokens.stop.file, scheme, client),
    }
    private = set()
    if tokens.added:
        name = f"{file.stem}.with-tokens.yml"
        files[name], private = with_tokens(file, tokens.added), {name}
        file = folder / name

    resume = ["tlsync", "resume", "STREAM", "RECEIVER", f"--url={scheme}://{target.addresses[0]}"]
    resume.append(f"--token-file={tokens.operate.file}")
    resume += [f"--{key.replace('_', '-')}={tls[key]}" for key in tls if key.endswith("_file")]
    commands = [*_sidecar_commands(config, file, target), *_server_commands(folder, addresses)]
    notes = _notes(config, target, absent - set(map(str, tokens.to_create)))
    return MonitoringPlan(
        files, private, tokens, notes, shlex.join(resume), list(map(shlex.join, commands))
    )


def _sidecar_commands(config: Config, file: Path, target: Target) -> list[list[str]]:
    run = ["tlsync", "run", f"--config={file}"]
    if len(target.addresses) == 1:
        return [run]
    commands = []
    for address in target.addresses:
        host = config.listen.host if config.listen.host in LOOPBACK_FOR else address.host
        commands.append([*run, f"--listen={Address(host, address.port)}", f"--advertise={address}"])
    return commands


def _server_commands(folder: Path, addresses: Addresses) -> list[list[str]]:
    debian_name = "prometheus-alertmanager"
    alertmanager = [
        debian_name if shutil.which(debian_name) else "alertmanager",
        f"--config.file={folder / 'alertmanager.yml'}",
        f"--storage.path={folder / 'data/alertmanager'}",
        f"--web.listen-address={addresses.alertmanager}",
        "--cluster.listen-address=",  # Or it would listen for peers on every address.
    ]
    prometheus = [
        "prometheus",
        f"--config.file={folder / 'prometheus.yml'}",
        f"--storage.tsdb.path={folder / 'data/prometheus'}",
        f"--web.listen-address={addresses.prometheus}",
    ]
    return [alertmanager, prometheus]


def _notes(config: Config, target: Target, absent: set[str]) -> list[str]:
    notes = []
    token_files = [each.file for each in config.tokens if not has_placeholder(each.file)]
    for file in dict.fromkeys(map(str, token_files)):
        if file in absent:
            notes.append(
                f"The token {file} cannot be read or created here. If it does not exist where the"
                f" sidecar runs, create it: (umask 077; openssl rand -hex 32 >{shlex.quote(file)})"
            )
    if others := sorted(absent - set(map(str, token_files))):
        notes.append(f"Not available here, and needed to start: {', '.join(others)}.")
    if target.is_replicated and len(target.addresses) == 1:
        notes.append("Only one replica is scraped. Give --address once for each replica.")
    is_bound = config.listen.host not in LOOPBACK_FOR
    if is_bound and len(target.addresses) == 1 and target.addresses != [config.listen]:
        notes.append(
            f"The sidecar listens on {config.listen} alone. Make sure that"
            f" {target.addresses[0]} leads there."
        )
    unbraked = [f"{s.name}/{r.name}" for s in config.streams for r in s.receivers if not r.brakes]
    if unbraked:
        notes.append(
            f"Without a brake, a stop halts only a receiver that asks the gate: {listed(unbraked)}."
            " See docs/stops.md."
        )
    return notes
