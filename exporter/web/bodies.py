"""What is posted to the routes, and what they answer."""

from typing import Annotated, TypeVar

import msgspec
from flask import abort, request
from msgspec import Meta, Struct

from exporter.ledger.control import AlertOutcome
from exporter.ledger.datastreams.sockets import Keyword
from exporter.ledger.picture.views import Move, Step

MOST_BYTES = 4 << 20  # Some 4,000 alerts in one notification.
LONGEST_HOLD = 30 * 86400
MOST_MOVES = 10_000  # One for each partition.

_T = TypeVar("_T")


class Reasoned(Struct, forbid_unknown_fields=True, kw_only=True):
    reason: Annotated[str, Meta(max_length=1_000)] = ""


class Resume(Reasoned):
    force: bool = False


class Ack(Reasoned):
    gap: Annotated[str, Meta(max_length=64)] | None = None


class Hold(Reasoned):
    seconds: Annotated[float, Meta(ge=0, le=LONGEST_HOLD)]


class Recover(Reasoned):
    moves: Annotated[list[Move], Meta(min_length=1, max_length=MOST_MOVES)]

    def __post_init__(self) -> None:
        # The state file holds no larger number.
        if not all(0 <= n < 2**63 for move in self.moves for n in (move.partition, move.to_offset)):
            raise ValueError("a partition and an offset must be from 0 to 2^63 - 1")


class Reconnect(Reasoned):
    begin: Keyword | None = None


class Answer(Struct):
    changed: bool
    message: str
    steps: list[Step] = []  # What is left to do.


class Alert(Struct):
    status: str = ""
    labels: dict[str, str] = {}


class Notification(Struct):
    """Alertmanager's webhook. Unknown fields are ignored, as is the status of the whole."""

    alerts: list[Alert]


class AlertResult(Struct):
    stream: str
    receiver: str
    outcome: AlertOutcome


class AlertResults(Struct):
    stops: list[AlertResult]


def parse(data: bytes, kind: type[_T]) -> _T:
    """Raises ValueError, with a message for the sender."""
    try:
        return msgspec.json.decode(data.removeprefix(b"\xef\xbb\xbf") or b"{}", type=kind)
    except msgspec.ValidationError as error:
        raise ValueError(f"The body is not what this route takes: {error!s:.300}.") from None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise ValueError(f"The body is not JSON in UTF-8: {error!s:.300}.") from None
    except RecursionError:
        raise ValueError("The body is nested too deeply.") from None


def body(kind: type[_T]) -> _T:
    # `request.stream` would be empty for a body that comes in chunks.
    is_too_long = (request.content_length or 0) > MOST_BYTES
    if is_too_long or len(data := request.input_stream.read(MOST_BYTES + 1)) > MOST_BYTES:
        abort(413, f"The body is larger than {MOST_BYTES:,} bytes.")
    try:
        return parse(data, kind)
    except ValueError as error:
        abort(400, str(error))
