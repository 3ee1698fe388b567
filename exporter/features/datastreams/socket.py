"""Keeps a data stream's socket open, and gives up where trying again cannot help.

How the service refuses a position that it no longer retains is not documented. So a position
counts as lost when connections from it are rebuffed, while connections from `now` in between last.
"""

import math
import time
from contextlib import suppress
from functools import partial
from threading import Event as Signal

from exporter.backoff import Backoff
from exporter.features.datastreams.connection import SocketError, connected
from exporter.features.datastreams.endpoint import Endpoint
from exporter.features.datastreams.link import Link
from exporter.features.datastreams.messages import Messages
from exporter.ledger.datastreams import sockets
from exporter.ledger.datastreams.socket_state import Halt, shown
from exporter.ledger.datastreams.socket_view import reconnect_command
from tlsync import goldengate

WAIT = 0.25  # How soon a stop, an order or a rotated file is noticed.
STABLE_AFTER = 30.0
REBUFFS = 3
SHORTEST_TRIAL = 0.5


class Listener:
    def __init__(
        self, stream: str, endpoint: Endpoint, decoder: goldengate.Decoder, link: Link, poll: float
    ) -> None:
        self._stream, self._endpoint, self._decoder = stream, endpoint, decoder
        self._link, self._poll_interval = link, poll
        self._backoff = Backoff(cap=endpoint.config.longest_back_off)
        self._rebuffs = 0

    def run(self, stopping: Signal) -> None:
        while not stopping.is_set():
            stamp = self._endpoint.file_versions()
            start = self._link.ask(
                lambda it: sockets.prepare(it, self._endpoint.begin, time.time())
            )
            down = self._attempt(start, stopping)
            if down is None:
                self._rebuffs = 0
                continue
            self._report(down)
            until = time.monotonic() + (math.inf if down.halt else self._backoff.next())
            while (left := until - time.monotonic()) > 0 and not stopping.wait(min(left, WAIT)):
                if (self._link.orders(), self._endpoint.file_versions()) != (
                    start.orders,
                    stamp,
                ):
                    self._rebuffs = 0
                    self._backoff.reset()
                    break

    def _attempt(self, start: sockets.Start, stopping: Signal) -> SocketError | None:
        """None: the connection is no longer wanted."""
        messages, began = Messages(self._decoder, start), time.monotonic()
        try:
            self._listen(start, messages, stopping)
        except SocketError as down:
            lasted = time.monotonic() - began
            if lasted >= STABLE_AFTER:
                self._backoff.reset()
            is_early = lasted < STABLE_AFTER and not messages.has_change
            if down.rejected and is_early and start.begin != "now":
                return self._suspect_position(start, down, lasted, stopping)
            self._rebuffs = 0
            return down
        return None

    def _listen(self, start: sockets.Start, messages: Messages, stopping: Signal) -> None:
        link, due = self._link, 0.0
        with connected(self._endpoint, start.begin) as socket:
            while link.plan() is start.plan and not stopping.is_set():
                if time.monotonic() >= due:
                    link.ask(
                        lambda it: sockets.note_alive(it, start, messages.has_change, time.time())
                    )
                    due = time.monotonic() + self._poll_interval
                try:
                    message = socket.recv(min(WAIT, self._poll_interval), decode=False)
                except TimeoutError:
                    continue
                for batch in messages.batches(message, time.time()):
                    link.tell(batch)

    def _suspect_position(
        self, start: sockets.Start, down: SocketError, lasted: float, stopping: Signal
    ) -> SocketError:
        self._rebuffs += 1
        if self._rebuffs >= REBUFFS:
            mark = goldengate.mark(start.resume.position) if start.resume else None
            where = "its starting point" if mark is None else f"the saved position {shown(mark)}"
            text = f"{down.message} It serves new records, so {where} is no longer retained."
            return SocketError(text, Halt.POSITION)
        self._report(down)
        # The trial must outlast the attempt, or a proxy that cuts every socket would pass it.
        until = time.monotonic() + SHORTEST_TRIAL + 2 * lasted
        try:
            with connected(self._endpoint, "now") as socket:
                while time.monotonic() < until and not stopping.is_set():
                    with suppress(TimeoutError):
                        socket.recv(WAIT, decode=False)
        except SocketError as other:
            self._rebuffs = 0
            return other
        return down

    def _report(self, down: SocketError) -> None:
        again = partial(reconnect_command, self._stream)
        advice = {
            None: "",
            Halt.CREDENTIALS: f" Correct their file, or mend the account and run `{again()}`.",
            Halt.POSITION: f" To go on, run `{again('--from', 'earliest', '--reason', 'WHY')}`.",
            Halt.SIZE: " Raise max_message, and reload.",
        }
        text = down.message + advice[down.halt]
        self._link.ask(lambda ledger: sockets.note_down(ledger, text, down.halt, time.time()))
