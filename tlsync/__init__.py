"""Changesets and their wire formats, a sender that links them, and a guard that checks them."""

from tlsync import dataworks, debezium, goldengate, headers, toplogic
from tlsync.change import Change, Op
from tlsync.changeset import NOTHING, Changeset, Reason, Unreadable
from tlsync.guard import (
    Checkpoints,
    Gap,
    Guard,
    Position,
    Raced,
    Refused,
    Sidecar,
    SqlCheckpoints,
    Stopped,
)
from tlsync.headers import HeadersFormat
from tlsync.order import Verdict, verdict
from tlsync.outbox import Outbox, Relay
from tlsync.report import Gate, Report
from tlsync.sender import FailedRecord, Sender

__all__ = [
    "NOTHING",
    "Change",
    "Changeset",
    "Checkpoints",
    "FailedRecord",
    "Gap",
    "Gate",
    "Guard",
    "HeadersFormat",
    "Op",
    "Outbox",
    "Position",
    "Raced",
    "Reason",
    "Refused",
    "Relay",
    "Report",
    "Sender",
    "Sidecar",
    "SqlCheckpoints",
    "Stopped",
    "Unreadable",
    "Verdict",
    "dataworks",
    "debezium",
    "goldengate",
    "headers",
    "toplogic",
    "verdict",
]
