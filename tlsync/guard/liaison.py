"""The thread that talks to the sidecar, so that no changeset waits for the network."""

import logging
from collections.abc import Callable
from http import HTTPStatus
from threading import Event as Signal
from threading import Thread

from tlsync.guard.sidecar import NoAnswer, Sidecar
from tlsync.report import Gate, Report

log = logging.getLogger("tlsync.guard")


class Liaison:
    def __init__(self, sidecar: Sidecar, report: Callable[[], Report], interval: float) -> None:
        self.gate: Gate | None = None  # The last answer, however old.
        self._sidecar, self._report, self._interval = sidecar, report, interval
        self._troubles: dict[str, str] = {}
        self._stopping = Signal()

    def start(self) -> None:
        """Asks once before it returns, or a receiver that was stopped would restart unstopped."""
        trouble = self._attempt("ask the gate", self._ask)
        if isinstance(trouble, NoAnswer) and trouble.status == HTTPStatus.NOT_FOUND:
            raise ValueError(str(trouble))
        self._stopping.clear()
        self._thread = Thread(target=self._run, name="tlsync guard", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def _run(self) -> None:
        self._attempt("report", self._tell)
        while not self._stopping.wait(self._interval):
            self._attempt("ask the gate", self._ask)
            self._attempt("report", self._tell)
        self._attempt("report", self._tell)

    def _ask(self) -> None:
        self.gate = self._sidecar.gate()

    def _tell(self) -> None:
        if self._sidecar.takes_reports:
            self._sidecar.report(self._report())

    def _attempt(self, job: str, request: Callable[[], None]) -> Exception | None:
        """Logs once when a trouble begins, and once when it ends."""
        try:
            request()
        except Exception as trouble:  # If this thread died, the gate would never change again.
            if self._troubles.get(job) != str(trouble):
                self._troubles[job] = str(trouble)
                log.warning("Cannot %s: %s", job, trouble)
            return trouble
        if self._troubles.pop(job, None):
            log.info("Can %s again", job)
        return None
