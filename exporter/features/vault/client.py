"""What a command can ask a running sidecar about its vaults."""

from msgspec import Struct

from exporter.cli_support.client import Client
from exporter.features.vault.views import VaultView


class _Stream(Struct):
    name: str
    vault: VaultView | None = None


class _Status(Struct):
    streams: list[_Stream]


def read_vaults(client: Client) -> dict[str, VaultView]:
    """By stream."""
    streams = client.get("/api/v1/status", _Status).streams
    return {each.name: each.vault for each in streams if each.vault}
