"""Lets no changeset past a gap, inside a Python receiver."""

from tlsync.guard.checkpoints import Checkpoints, Position
from tlsync.guard.guard import Guard
from tlsync.guard.refusals import Gap, Raced, Refused, Stopped
from tlsync.guard.sidecar import Sidecar
from tlsync.guard.sql import SqlCheckpoints

__all__ = [
    "Checkpoints",
    "Gap",
    "Guard",
    "Position",
    "Raced",
    "Refused",
    "Sidecar",
    "SqlCheckpoints",
    "Stopped",
]
