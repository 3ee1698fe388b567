"""What a rule is written as. `files.py` adds what all alerts share."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal


class Scope(Enum):
    """What an alert is about. That decides its labels, and so its command and its links."""

    RECEIVER = auto()
    STREAM = auto()
    SIDECAR = auto()
    UNWATCHED_STREAM = auto()  # It has `job` and `stream`, and no `instance`.
    NO_SIDECAR = auto()  # It has no label of a target.


@dataclass(frozen=True)
class Record:
    name: str
    expr: str
    comment: str = ""


@dataclass(frozen=True, kw_only=True)
class Alert:
    name: str
    scope: Scope
    severity: Literal["critical", "warning"]
    expr: str
    summary: str
    description: str  # A Prometheus template. Its line breaks are not kept.
    details: tuple[str, ...] = ()  # More sentences, from `templates.py`.
    # A `tlsync` command that changes nothing. A word in capitals stands for that label's value.
    # The default is `status`, for the alert's scope.
    command: str = ""
    wait: str = ""  # Prometheus's `for`.
    action: str = ""
    comment: str = ""

    @property
    def labels(self) -> dict[str, str]:
        return {"severity": self.severity} | ({"action": self.action} if self.action else {})
