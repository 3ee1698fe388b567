"""The guard's HTTP client for the sidecar, and the thread that calls it."""

import logging
import re
import threading
from collections.abc import Callable
from contextlib import closing
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from ssl import SSLContext
from urllib.parse import quote, urlsplit

import msgspec

from tlsync.report import Gate, Report

log = logging.getLogger("tlsync.guard")

MAX_RESPONSE_BYTES = 4_000_000  # A gate lists 100 losses or fewer for each origin.

_HINTS = {
    401: "check the token",
    403: "the token needs the scope report",
    404: "check the names of the stream and the receiver",
}


class NoAnswer(Exception):
    """A request to the sidecar failed. `status` is the HTTP error status, if there was one."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Sidecar:
    """A client for one receiver's gate and reports. Without a token, the guard sends no reports.

    Requests use no proxy and follow no redirect, so the token goes only to `url`.
    """

    def __init__(
        self,
        url: str,
        stream: str,
        receiver: str,
        *,
        token: str | None = None,
        timeout: float = 2,
        tls: SSLContext | None = None,
    ) -> None:
        self._url = urlsplit(url.strip())
        if self._url.scheme not in ("http", "https") or not self._url.hostname:
            raise ValueError("the sidecar's url must begin with http:// or https:// and a host")
        self._host, self._port = self._url.hostname, self._url.port
        token = (token or "").removeprefix("\ufeff").strip()
        if not re.fullmatch(r"[ -~]*", token):
            raise ValueError("the token must be one line of ASCII")
        self._headers = {"Content-Type": "application/json"}
        if token:
            self._headers["Authorization"] = f"Bearer {token}"
        self.takes_reports = bool(token)
        self._stream, self._receiver = quote(stream, safe=""), quote(receiver, safe="")
        self._timeout, self._tls = timeout, tls

    def gate(self) -> Gate:
        """Fetch the gate. Blocks up to `timeout` for each socket operation. Raises NoAnswer."""
        status, body = self._request("GET", f"/gate/{self._stream}/{self._receiver}")
        try:
            return msgspec.json.decode(body, type=Gate)
        except msgspec.DecodeError:
            if status == HTTPStatus.LOCKED:
                return Gate(stopped=True)
            raise NoAnswer("what answers is not a tlsync sidecar") from None

    def report(self, report: Report) -> None:
        """Post a report. Blocks up to `timeout` for each socket operation. Raises NoAnswer."""
        path = f"/api/v1/streams/{self._stream}/receivers/{self._receiver}/report"
        self._request("POST", path, msgspec.json.encode(report))

    def _request(self, method: str, path: str, body: bytes | None = None) -> tuple[int, bytes]:
        try:
            with closing(self._connect()) as connection:
                connection.request(method, self._url.path.rstrip("/") + path, body, self._headers)
                response = connection.getresponse()
                status, content = response.status, response.read(MAX_RESPONSE_BYTES)
        except (OSError, HTTPException) as error:
            raise NoAnswer(f"the sidecar does not answer ({error})") from None
        if not 200 <= status < 300 and status != HTTPStatus.LOCKED:
            hint = f": {_HINTS[status]}" if status in _HINTS else ""
            raise NoAnswer(f"the sidecar answers {status}{hint}", status)
        return status, content

    def _connect(self) -> HTTPConnection:
        if self._url.scheme == "http":
            return HTTPConnection(self._host, self._port or 80, timeout=self._timeout)
        port = self._port or 443
        return HTTPSConnection(self._host, port, timeout=self._timeout, context=self._tls)


class GatePoller:
    """Polls the gate and sends reports in a thread, so no changeset waits for the network."""

    def __init__(self, sidecar: Sidecar, report: Callable[[], Report], interval: float) -> None:
        self.gate: Gate | None = None  # The last answer, however old.
        self._sidecar, self._report, self._interval = sidecar, report, interval
        self._last_errors: dict[str, str] = {}
        self._stopping = threading.Event()

    def start(self) -> None:
        """Block for the first poll, so that a stopped receiver stays stopped when it restarts."""
        error = self._attempt("ask the gate", self._poll_gate)
        if isinstance(error, NoAnswer) and error.status == HTTPStatus.NOT_FOUND:
            raise ValueError(str(error))
        self._stopping.clear()
        self._thread = threading.Thread(target=self._run, name="tlsync guard", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def _run(self) -> None:
        self._attempt("report", self._send_report)
        while not self._stopping.wait(self._interval):
            self._attempt("ask the gate", self._poll_gate)
            self._attempt("report", self._send_report)
        self._attempt("report", self._send_report)

    def _poll_gate(self) -> None:
        self.gate = self._sidecar.gate()

    def _send_report(self) -> None:
        if self._sidecar.takes_reports:
            self._sidecar.report(self._report())

    def _attempt(self, action: str, request: Callable[[], None]) -> Exception | None:
        """Make the request and return its error. Log only when the error changes or ends."""
        try:
            request()
        except Exception as error:  # If this thread died, the gate would never change again.
            if self._last_errors.get(action) != str(error):
                self._last_errors[action] = str(error)
                log.warning("Cannot %s: %s", action, error)
            return error
        if self._last_errors.pop(action, None):
            log.info("Can %s again", action)
        return None
