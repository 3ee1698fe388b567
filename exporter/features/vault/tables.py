"""What a vault needs of the database that it is in: its own file, or the state's PostgreSQL."""

from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

from exporter.features.vault.records import VaultError

FORMAT_VERSION = 1
PURGE = "erase the vault with `tlsync vault purge`"
DISK_FULL = "The vault's disk is full: free some space."


class VaultFull(VaultError):
    pass


class BlockRow(NamedTuple):
    partition: int
    generation: int
    start: int
    end: int
    records: int
    committed_at: float | None  # None while a receiver needs it.


class VaultTables(Protocol):
    """Every method blocks, and raises VaultError. Writing needs a `transaction`."""

    @property
    def is_replaced(self) -> bool:
        """Whether it has been erased since it was opened."""

    @property
    def size(self) -> int: ...

    def query(self, statement: str, *values: object) -> list[Any]:
        """Takes ?1 for a value, and {totals}, {generations}, {blocks} and {replays} for tables.

        {blocks_by_commit} is {blocks}, for a statement that looks for `committed_at`.
        """

    def transaction(self) -> AbstractContextManager[None]: ...

    def insert_block(self, row: BlockRow, data: bytes) -> None: ...

    def read_block(self, partition: int, generation: int, start: int) -> bytes | None: ...

    def delete_committed(self, before: float, limit: int) -> bool:
        """Oldest first. Returns whether there were any."""

    def has_disk_space(self, size: int) -> bool: ...

    def shrink(self) -> None:
        """Give unused space back to the disk."""

    def close(self) -> None: ...


def check_format(version: int) -> None:
    if version > FORMAT_VERSION:
        raise VaultError(f"A later release wrote the vault. Use that one, or {PURGE}.")


def copy_vault(source: VaultTables, target: VaultTables) -> int:
    """Into an empty one, with no key needed. Returns how many records it holds."""
    with target.transaction():
        ((key_id,),) = source.query("SELECT key_id FROM {totals}")
        target.query("UPDATE {totals} SET key_id = ?1", key_id)
        for table in ("{generations}", "{replays}"):
            for row in source.query(f"SELECT * FROM {table}"):
                values = ", ".join(f"?{number + 1}" for number in range(len(row)))
                target.query(f"INSERT INTO {table} VALUES ({values})", *row)
        columns = "part, generation, start, finish, records, committed_at"
        for row in source.query(f"SELECT {columns} FROM {{blocks}}"):
            target.insert_block(BlockRow(*row), source.read_block(*row[:3]) or b"")
    return int(target.query("SELECT records FROM {totals}")[0][0])
