"""What is posted to the general routes, and what they answer. The command line uses these too."""

from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Struct

from exporter.model.commands import AlertOutcome, Command

MAX_BODY_BYTES = 4 << 20  # Some 4,000 alerts in one notification.
MAX_HOLD = 30 * 86400

_T = TypeVar("_T")


class ReasonBody(Struct, forbid_unknown_fields=True, kw_only=True):
    reason: Annotated[str, Meta(max_length=1_000)] = ""


class ResumeBody(ReasonBody):
    force: bool = False


class AckBody(ReasonBody):
    gap: Annotated[str, Meta(max_length=64)] | None = None


class HoldBody(ReasonBody):
    seconds: Annotated[float, Meta(ge=0, le=MAX_HOLD)]


class Step(Struct, frozen=True):
    title: str
    detail: str
    commands: list[str] = []
    done: bool = False


class ListSteps(Command[list[Step]], frozen=True):
    """Ask the feature that plans repairs what is left to do for a receiver."""

    receiver: str
    only_acknowledged: bool = False  # Only the steps that take it past acknowledged gaps.


class Answer(Struct):
    changed: bool
    message: str
    steps: list[Step] = []  # What is left to do.


class Alert(Struct):
    status: str = ""
    labels: dict[str, str] = {}


class Notification(Struct):
    """Alertmanager's webhook. Unknown fields are ignored, and so is the group's own status."""

    alerts: list[Alert]


class AlertResult(Struct):
    stream: str
    receiver: str
    outcome: AlertOutcome


class AlertResults(Struct):
    stops: list[AlertResult]


def parse(data: bytes, kind: type[_T]) -> _T:
    """Raises ValueError, with a message for whoever sent the body."""
    try:
        return msgspec.json.decode(data.removeprefix(b"\xef\xbb\xbf") or b"{}", type=kind)
    except msgspec.ValidationError as error:
        raise ValueError(f"The body is not what this route takes: {error!s:.300}.") from None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise ValueError(f"The body is not JSON in UTF-8: {error!s:.300}.") from None
    except RecursionError:
        raise ValueError("The body is nested too deeply.") from None
