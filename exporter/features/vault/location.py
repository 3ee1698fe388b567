"""Where a stream's vault is: in a file beside the state file, or in the state's database."""

from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from urllib.parse import quote

from exporter.config.state import DatabaseUrl
from exporter.features.vault.file_tables import FileTables, erase_file
from exporter.features.vault.tables import VaultTables

MAX_FILE_NAME = 200


@dataclass(frozen=True)
class InFile:
    path: Path

    def __str__(self) -> str:
        return str(self.path)

    def exists(self) -> bool:
        return self.path.exists()

    def open(self, create: bool, term: int) -> VaultTables:
        return FileTables(self.path, create)

    def erase(self) -> None:
        erase_file(self.path)


@dataclass(frozen=True)
class InPostgres:
    """Its methods import their module, as the driver is an extra."""

    url: DatabaseUrl
    stream: str

    def __str__(self) -> str:
        return f"{self.url}#{self.stream}"

    def exists(self) -> bool:
        from exporter.features.vault.postgres_tables import has_tables

        return has_tables(self.url, self.stream)

    def open(self, create: bool, term: int) -> VaultTables:
        from exporter.features.vault.postgres_tables import PostgresTables

        return PostgresTables(self.url, self.stream, create, term)

    def erase(self) -> None:
        from exporter.features.vault.postgres_tables import drop_tables

        drop_tables(self.url, self.stream)


# Their methods block, and raise VaultError. `erase` works on a damaged vault too: a running sidecar
# notices it, and begins a new one.
Location = InFile | InPostgres


def vault_location(state: Path | DatabaseUrl, stream: str, folder: Path | None = None) -> Location:
    if isinstance(state, DatabaseUrl):
        return InPostgres(state, stream)
    name = quote(stream, safe="")
    if len(name) > MAX_FILE_NAME:
        name = sha256(name.encode()).hexdigest()
    return InFile((folder or state.with_name(f"{state.name}-vault")) / f"{name}.db")
