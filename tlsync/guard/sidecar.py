"""The two requests that a receiver makes of its sidecar."""

import re
from contextlib import closing
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from ssl import SSLContext
from urllib.parse import quote, urlsplit

import msgspec

from tlsync.report import Gate, Report

MOST_BYTES = 4_000_000  # A gate lists 100 losses or fewer for each origin.

_HINTS = {
    401: "check the token",
    403: "the token needs the scope report",
    404: "check the names of the stream and the receiver",
}


class NoAnswer(Exception):
    """The sidecar is away, cannot know, or refuses."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Sidecar:
    """Where the sidecar is, and what it calls this receiver. Without a token, nothing is reported.

    Requests take no proxy and follow no redirect, so the token goes only where it was sent.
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
        status, body = self._request("GET", f"/gate/{self._stream}/{self._receiver}")
        try:
            return msgspec.json.decode(body, type=Gate)
        except msgspec.DecodeError:
            if status == HTTPStatus.LOCKED:
                return Gate(stopped=True)
            raise NoAnswer("what answers is not a tlsync sidecar") from None

    def report(self, report: Report) -> None:
        path = f"/api/v1/streams/{self._stream}/receivers/{self._receiver}/report"
        self._request("POST", path, msgspec.json.encode(report))

    def _request(self, method: str, path: str, body: bytes | None = None) -> tuple[int, bytes]:
        try:
            with closing(self._connect()) as connection:
                connection.request(method, self._url.path.rstrip("/") + path, body, self._headers)
                response = connection.getresponse()
                status, content = response.status, response.read(MOST_BYTES)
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
