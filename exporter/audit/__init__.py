"""Reads whole topics once, and gives what the ledger finds in them."""

from exporter.audit.reading import Scanned, Unfinished, read_topics
from exporter.audit.result import Audit, Break, Group, Outcome, summarize

__all__ = [
    "Audit",
    "Break",
    "Group",
    "Outcome",
    "Scanned",
    "Unfinished",
    "read_topics",
    "summarize",
]
