"""The ledgers' state in one SQLite file."""

from exporter.store.database import FORMAT_VERSION, StorageError
from exporter.store.store import Store

__all__ = ["FORMAT_VERSION", "StorageError", "Store"]
