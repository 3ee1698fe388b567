"""Where Prometheus and Alertmanager reach the sidecar."""

from dataclasses import dataclass

from exporter.cli_support.output import CliError
from exporter.config import Config
from exporter.config.secrets import has_placeholder
from exporter.config.state import DEFAULT_SCHEMA, DatabaseUrl
from exporter.config.values import Address

LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "::": "::1"}


@dataclass(frozen=True)
class Target:
    """One sidecar, or the replicas of one."""

    addresses: list[Address]
    instance: str
    is_replicated: bool


def find_target(config: Config, given: tuple[Address, ...]) -> Target:
    """`given` replaces the configuration's own address. Raises CliError."""
    own = given or (config.advertise or config.listen,)
    addresses = list(dict.fromkeys(map(reachable, own)))
    if any(address.port == 0 for address in addresses):
        raise CliError("Prometheus cannot scrape port 0. Set a fixed port in `listen`.")
    if isinstance(config.state, DatabaseUrl):
        return Target(addresses, config.state.schema, is_replicated=True)
    if len(addresses) == 1:
        return Target(addresses, str(addresses[0]), is_replicated=False)
    if has_placeholder(config.state):  # The whole URL is a secret that is absent here.
        return Target(addresses, DEFAULT_SCHEMA, is_replicated=True)
    raise CliError(
        "Several --address options are for replicas, which need a postgresql:// URL in `state`."
    )


def reachable(address: Address) -> Address:
    """A program that listens on every address is reached by its own machine on loopback."""
    return address._replace(host=LOOPBACK_FOR.get(address.host, address.host))
