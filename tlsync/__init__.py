"""Changesets, their wire formats, the rule that tells when one is missing, and its guard."""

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
from tlsync.report import Gate, Report

__all__ = [
    "NOTHING",
    "Change",
    "Changeset",
    "Checkpoints",
    "Gap",
    "Gate",
    "Guard",
    "HeadersFormat",
    "Op",
    "Position",
    "Raced",
    "Reason",
    "Refused",
    "Report",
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
