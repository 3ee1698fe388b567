"""Changesets, their wire formats, and the rule that tells when one is missing."""

from tlsync import headers, toplogic
from tlsync.changeset import NOTHING, Changeset, Reason, Unreadable
from tlsync.headers import HeadersFormat
from tlsync.order import Verdict, verdict

__all__ = [
    "NOTHING",
    "Changeset",
    "HeadersFormat",
    "Reason",
    "Unreadable",
    "Verdict",
    "headers",
    "toplogic",
    "verdict",
]
