"""What the routes that take orders share: finding their subject, asking its ledger, answering."""

import re
import time
from collections.abc import Callable, Iterable
from typing import TypeVar

from flask import Response, abort

from exporter.engine import Engine
from exporter.ledger.control import Order, Refused
from exporter.ledger.merges.runs import WrongDay
from exporter.ledger.picture.views import ReceiverView, Step
from exporter.ledger.picture.wording import listed
from exporter.ledger.stream import StreamLedger
from exporter.web.bodies import Answer, Reasoned
from exporter.web.responses import json_response

STREAM = "/api/v1/streams/<path:stream>"  # A name may hold a slash.
RECEIVER = f"{STREAM}/receivers/<path:name>"
ANSWER_WITHIN = 20

_T = TypeVar("_T")


class Desk:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def receiver(self, stream: str, name: str) -> ReceiverView:
        view = self._engine.snapshot.receiver(stream, name)
        if view is None:
            known = [
                f"{s.name} {r.name}" for s in self._engine.snapshot.streams for r in s.receivers
            ]
            others = f"It has: {listed(known) or 'none'}."
            abort(404, f"There is no receiver {name!r} on a stream {stream!r}. {others}")
        return view

    def ask(self, stream: str, command: Callable[[StreamLedger], _T]) -> _T:
        if all(each.name != stream for each in self._engine.snapshot.streams):
            abort(404, f"There is no stream {stream!r}.")
        try:
            return self._engine.ask(stream, command).result(ANSWER_WITHIN)
        except Refused as refusal:
            abort(409, str(refusal))
        except WrongDay as error:
            abort(400, str(error))
        except TimeoutError:
            abort(503, "The ledger did not answer in time. The order may yet be carried out.")

    def require_state(self) -> None:
        if not self._engine.snapshot.state_loaded:
            abort(503, "The state file cannot be read, and it may hold stops, gaps and runs.")

    def answer(self, message: str, changed: bool = True, steps: Iterable[Step] = ()) -> Response:
        if problem := self._engine.snapshot.storage_problem:
            message += f" This is not saved, and will not outlive a restart: {problem}"
        return json_response(Answer(changed, message, [step for step in steps if not step.done]))


def order_of(who: str, asked: Reasoned) -> Order:
    """A reason is shown on terminals, and people paste addresses with tokens into it."""
    text = "".join(letter if letter.isprintable() else " " for letter in asked.reason)
    text = re.sub(r"(?i)token(=|%3D)[^\s&]*", "[redacted]", text)
    return Order(who, " ".join(text.split()), time.time())
