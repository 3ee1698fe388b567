"""The HTTP client with which guards and senders reach the sidecar."""

import logging
import re
from collections.abc import Callable
from contextlib import closing
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from ssl import SSLContext
from urllib.parse import quote, urlsplit

import msgspec

from tlsync.report import Gate, Report, SenderAnswer, SenderReport

MAX_RESPONSE_BYTES = 4_000_000  # A gate lists 100 losses or fewer for each origin.

_HINTS = {
    401: "check the token",
    403: "the token needs the scope report",
    404: "check the names of the stream and the receiver",
}
_SENDER_HINTS = _HINTS | {404: "it has no stream of the format headers on this topic and cluster"}


class NoAnswer(Exception):
    """A request to the sidecar failed. `status` is the HTTP error status, if there was one."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Sidecar:
    """A guard needs `stream` and `receiver`, and reports only with a token. A sender needs a token.

    Requests use no proxy and follow no redirect, so the token goes only to `url`.
    """

    def __init__(
        self,
        url: str,
        stream: str = "",
        receiver: str = "",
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
        self.has_gate = bool(stream and receiver)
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

    def report_sent(self, report: SenderReport) -> SenderAnswer:
        """Post a sender's report. Blocks and raises as `report` does."""
        path, body = "/api/v1/senders/report", msgspec.json.encode(report)
        _, answer = self._request("POST", path, body, _SENDER_HINTS)
        try:
            return msgspec.json.decode(answer, type=SenderAnswer)
        except msgspec.DecodeError:
            raise NoAnswer("what answers is not a tlsync sidecar") from None

    def _request(
        self, method: str, path: str, body: bytes | None = None, hints: dict[int, str] = _HINTS
    ) -> tuple[int, bytes]:
        try:
            with closing(self._connect()) as connection:
                connection.request(method, self._url.path.rstrip("/") + path, body, self._headers)
                response = connection.getresponse()
                status, content = response.status, response.read(MAX_RESPONSE_BYTES)
        except (OSError, HTTPException) as error:
            raise NoAnswer(f"the sidecar does not answer ({error})") from None
        if not 200 <= status < 300 and status != HTTPStatus.LOCKED:
            hint = f": {hints[status]}" if status in hints else ""
            raise NoAnswer(f"the sidecar answers {status}{hint}", status)
        return status, content

    def _connect(self) -> HTTPConnection:
        if self._url.scheme == "http":
            return HTTPConnection(self._host, self._port or 80, timeout=self._timeout)
        port = self._port or 443
        return HTTPSConnection(self._host, port, timeout=self._timeout, context=self._tls)


class Attempts:
    """For a thread that must outlive its errors. Logs only when an error changes or ends."""

    def __init__(self, log: logging.Logger) -> None:
        self._log = log
        self._last_errors: dict[str, str] = {}

    def run(self, action: str, call: Callable[[], object]) -> Exception | None:
        try:
            call()
        except Exception as error:
            if self._last_errors.get(action) != str(error):
                self._last_errors[action] = str(error)
                self._log.warning("Cannot %s: %s", action, error)
            return error
        if self._last_errors.pop(action, None):
            self._log.info("Can %s again", action)
        return None
