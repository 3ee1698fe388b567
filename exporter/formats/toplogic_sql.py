"""The statements that read and change TL-Sync's state in a TopLogic database."""

from exporter.formats.dialects import Dialect
from tlsync import NOTHING

# Keys in TL_PROPERTIES.
PROCESSED = "TLSync.source{}.lastProcessedRev"  # Takes the origin.
LAST_MESSAGE = "TLSync.lastSendMessageRevision"
POSITION = "TLSync.lastSentRevisionAtDate"  # It also moves over revisions that give no message.
LOCK = f"{POSITION}.lock"  # It differs from the position while the sender's task has a round.
SYSTEM_ID = "system_id"
PAUSED = "com.top_logic.util.sched.Scheduler.KafkaProducerTask"

_NODE = "'__global__'"


class Statements:
    """A key with % in it is a pattern. Keys and values must hold no quote."""

    def __init__(self, dialect: Dialect) -> None:
        self._table, self._node, self._key, self._value, self._revisions, self._revision = (
            dialect.quote("TL_PROPERTIES", "node", "propKey", "propValue", "REVISION", "rev")
        )

    def latest_revision(self) -> str:
        return f"SELECT max({self._revision}) FROM {self._revisions}"

    def select(self, *keys: str) -> str:
        return f"SELECT {self._key}, {self._value} FROM {self._table} {self._where(*keys)}"

    def delete(self, key: str) -> str:
        return f"DELETE FROM {self._table} {self._where(key)}"

    def replace(self, key: str, value: object) -> list[str]:
        """The row may not exist, and each kind of database has an upsert of its own."""
        return [self.delete(key), self.insert(key, value)]

    def pause(self) -> list[str]:
        return self.replace(PAUSED, "true")

    def unpause(self) -> list[str]:
        return self.replace(PAUSED, "false")

    def check_idle(self) -> str:
        return self.select(POSITION, LOCK)

    def lock_position(self) -> str:
        """Changes nothing, and keeps a round from beginning until the transaction ends."""
        return (
            f"UPDATE {self._table} SET {self._value} = {self._value} {self._where(POSITION, LOCK)}"
        )

    def resend(self, after: int) -> list[str]:
        """With no rows it sends everything, and its first message names no previous revision."""
        if after == NOTHING:
            return [self.delete(f"{POSITION}%"), self.delete(LAST_MESSAGE)]
        return [
            f"UPDATE {self._table} SET {self._value} = '{value}' {self._where(key)}"
            for key, value in ((f"{POSITION}%", f"{after}@1"), (LAST_MESSAGE, after))
        ]

    def insert(self, key: str, value: object) -> str:
        columns = f"{self._node}, {self._key}, {self._value}"
        return f"INSERT INTO {self._table} ({columns}) VALUES ({_NODE}, '{key}', '{value}')"

    def update(self, key: str, old: int, new: int) -> str:
        # The value is a large object on Oracle and Db2, which LIKE can compare and = cannot.
        return (
            f"UPDATE {self._table} SET {self._value} = '{new}'"
            f" {self._where(key)} AND {self._value} LIKE '{old}'"
        )

    def _where(self, *keys: str) -> str:
        any_key = " OR ".join(f"{self._key} {'LIKE' if '%' in k else '='} '{k}'" for k in keys)
        return f"WHERE {self._node} = {_NODE} AND {f'({any_key})' if keys[1:] else any_key}"
