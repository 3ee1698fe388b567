"""The thread with which a guard asks the sidecar's gate, and reports."""

import logging
import threading
from collections.abc import Callable
from http import HTTPStatus

from tlsync.report import Gate, Report
from tlsync.sidecar import Attempts, NoAnswer, Sidecar

__all__ = ["GatePoller", "NoAnswer", "Sidecar", "log"]

log = logging.getLogger("tlsync.guard")


class GatePoller:
    """Polls the gate and sends reports in a thread, so no changeset waits for the network."""

    def __init__(self, sidecar: Sidecar, report: Callable[[], Report], interval: float) -> None:
        self.gate: Gate | None = None  # The last answer, however old.
        self._sidecar, self._report, self._interval = sidecar, report, interval
        self._attempts = Attempts(log)  # If the thread died, the gate would never change again.
        self._stopping = threading.Event()

    def start(self) -> None:
        """Block for the first poll, so that a stopped receiver stays stopped when it restarts."""
        error = self._attempts.run("ask the gate", self._poll_gate)
        if isinstance(error, NoAnswer) and error.status == HTTPStatus.NOT_FOUND:
            raise ValueError(str(error))
        self._stopping.clear()
        self._thread = threading.Thread(target=self._run, name="tlsync guard", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def _run(self) -> None:
        self._attempts.run("report", self._send_report)
        while not self._stopping.wait(self._interval):
            self._attempts.run("ask the gate", self._poll_gate)
            self._attempts.run("report", self._send_report)
        self._attempts.run("report", self._send_report)

    def _poll_gate(self) -> None:
        self.gate = self._sidecar.gate()

    def _send_report(self) -> None:
        if self._sidecar.takes_reports:
            self._sidecar.report(self._report())
