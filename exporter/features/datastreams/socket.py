"""Keeps a data stream's socket open, and gives up where trying again cannot help.

How the service refuses a position that it no longer retains is not documented. So a position
counts as lost when connections from it are rejected, while connections from `now` in between last.
"""

import math
import time
from contextlib import suppress
from functools import partial

from exporter.backoff import Backoff
from exporter.features.datastreams import commands
from exporter.features.datastreams.commands import SocketPlan, reconnect_requests
from exporter.features.datastreams.connection import SocketError, connected
from exporter.features.datastreams.endpoint import SocketEndpoint
from exporter.features.datastreams.messages import MessageReader
from exporter.features.datastreams.state import Halt, hash_text
from exporter.model.commands import PLACEHOLDER_REASON
from exporter.status import wording
from exporter.workers import StreamClient
from tlsync import goldengate

WAIT = 0.25  # How soon a stop, a request to reconnect or a rotated file is noticed.
STABLE_AFTER = 30.0  # A connection that lasts this long was not rejected.
MAX_REJECTIONS = 3
MIN_PROBE = 0.5


class SocketReader:
    def __init__(
        self,
        endpoint: SocketEndpoint,
        decoder: goldengate.Decoder,
        client: StreamClient,
        interval: float,
    ) -> None:
        self._endpoint, self._decoder, self._interval = endpoint, decoder, interval
        self._client, self._stopping = client, client.stopping
        self._backoff = Backoff(cap=endpoint.config.longest_back_off)
        self._rejections = 0

    def run(self) -> None:
        """Block until told to stop."""
        while not self._stopping.is_set():
            versions = self._endpoint.file_versions()
            plan = self._client.execute(commands.PlanSocket(self._endpoint.begin))
            if (error := self._attempt(plan)) is None:
                self._rejections = 0
                continue
            self._report(error)
            until = time.monotonic() + (math.inf if error.halt else self._backoff.next())
            while (left := until - time.monotonic()) > 0 and not self._stopping.wait(
                min(left, WAIT)
            ):
                was_asked = reconnect_requests(self._client) != plan.reconnect_requests
                if was_asked or self._endpoint.file_versions() != versions:
                    self._rejections = 0
                    self._backoff.reset()
                    break

    def _attempt(self, plan: SocketPlan) -> SocketError | None:
        """Connect and listen. Returns None if the connection ended because it was not wanted."""
        reader, began = MessageReader(self._decoder, plan), time.monotonic()
        try:
            self._listen(plan, reader)
        except SocketError as error:
            lasted = time.monotonic() - began
            if lasted >= STABLE_AFTER:
                self._backoff.reset()
            is_early = lasted < STABLE_AFTER and not reader.has_change
            if error.rejected and is_early and plan.begin != "now":
                return self._check_position(plan, error, lasted)
            self._rejections = 0
            return error
        return None

    def _listen(self, plan: SocketPlan, reader: MessageReader) -> None:
        client, due = self._client, 0.0
        with connected(self._endpoint, plan.begin) as socket:
            while client.plan() is plan.tail and not self._stopping.is_set():
                if time.monotonic() >= due:
                    client.execute(commands.RecordAlive(plan, reader.has_change))
                    due = time.monotonic() + self._interval
                try:
                    message = socket.recv(min(WAIT, self._interval), decode=False)
                except TimeoutError:
                    continue
                for batch in reader.batches(message, client.engine.clock.instant()):
                    client.submit(batch)

    def _check_position(self, plan: SocketPlan, error: SocketError, lasted: float) -> SocketError:
        """Probe from `now`, to tell a lost position from a service that rejects everything."""
        self._rejections += 1
        if self._rejections >= MAX_REJECTIONS:
            saved = hash_text(goldengate.mark(plan.resume.position)) if plan.resume else None
            where = f"the saved position {saved}" if saved else "its starting point"
            text = f"{error.message} It serves new records, so {where} is no longer retained."
            return SocketError(text, Halt.POSITION)
        self._report(error)
        # The probe must outlast the attempt, or a proxy that drops every socket would pass it.
        until = time.monotonic() + MIN_PROBE + 2 * lasted
        try:
            with connected(self._endpoint, "now") as socket:
                while time.monotonic() < until and not self._stopping.is_set():
                    with suppress(TimeoutError):
                        socket.recv(WAIT, decode=False)
        except SocketError as other:
            self._rejections = 0
            return other
        return error

    def _report(self, error: SocketError) -> None:
        reconnect = partial(wording.command, "reconnect", [self._client.stream])
        give_up = reconnect("--from", "earliest", "--reason", PLACEHOLDER_REASON)
        advice = {
            None: "",
            Halt.CREDENTIALS: f" Correct their file, or fix the account and run `{reconnect()}`.",
            Halt.POSITION: f" To go on, run `{give_up}`.",
            Halt.SIZE: " Raise max_message, and reload.",
        }
        self._client.execute(commands.RecordDown(error.message + advice[error.halt], error.halt))
