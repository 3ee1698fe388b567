"""A vault's settings, with the place of its file."""

from dataclasses import dataclass, field
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import quote

from exporter.config import Config, ConfigError, StreamConfig
from exporter.config.secrets import read_secret

MAX_FILE_NAME = 200


@dataclass(frozen=True)
class VaultSettings:
    path: Path
    max_bytes: int
    keep: float
    secret: str | None = field(default=None, repr=False)


def vault_settings(config: Config, stream: StreamConfig) -> VaultSettings | None:
    """Raises ConfigError. `tlsync scan` reads all of a stream, and keeps nothing."""
    if (vault := stream.vault) is None or stream.read_all:
        return None
    key = f"vault.key_file of {stream.name}"
    if vault.key_file and find_spec("cryptography") is None:
        raise ConfigError(f"{key}: needs the package cryptography: install the extra encryption")
    try:
        secret = read_secret(vault.key_file) if vault.key_file else None
    except ValueError as error:
        raise ConfigError(f"{key}: {error}") from None
    name = quote(stream.name, safe="")
    if len(name) > MAX_FILE_NAME:
        name = sha256(name.encode()).hexdigest()
    folder = vault.folder or config.state.with_name(f"{config.state.name}-vault")
    return VaultSettings(folder / f"{name}.db", vault.max_bytes, vault.keep, secret)
