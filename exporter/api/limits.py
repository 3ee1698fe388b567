"""Limits on a request's time and size, so that no client can hold a thread or a connection.

They act in the server's event loop. A thread gets a request only once all of it has arrived.
"""

import asyncio
import json
from collections.abc import Awaitable, Callable
from typing import Any

from uvicorn.protocols.http.h11_impl import H11Protocol

from exporter.api.bodies import MAX_BODY_BYTES

REQUEST_TIMEOUT = 10.0  # For the headers, and again for the body.
RESPONSE_TIMEOUT = 60.0  # For a client to take an answer that the socket's buffer cannot hold.
MAX_BUFFERED_BYTES = 8 * MAX_BODY_BYTES  # Of all bodies together.
SMALL_BODY_BYTES = 64 << 10  # Such a body is taken even then, so that a stop gets through.

_Message = dict[str, Any]
_Receive = Callable[[], Awaitable[_Message]]
_Send = Callable[[_Message], Awaitable[None]]


class TimedProtocol(H11Protocol):
    """uvicorn itself waits for ever for a request's headers, and for a client that reads none."""

    _timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._schedule(REQUEST_TIMEOUT, self._end_unless_answering)

    def on_response_complete(self) -> None:
        self._schedule(REQUEST_TIMEOUT, self._end_unless_answering)
        super().on_response_complete()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._schedule(RESPONSE_TIMEOUT, self.transport.abort)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        if self._timer:
            self._timer.cancel()

    def _schedule(self, seconds: float, action: Callable[[], None]) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self.loop.call_later(seconds, action)

    def _end_unless_answering(self) -> None:
        if self.cycle and not self.cycle.response_complete:
            return
        if self.conn.trailing_data[0] and not self.transport.is_closing():
            body = _error_body(f"The headers did not arrive within {REQUEST_TIMEOUT:g} s.")
            headers = b"".join(b"%s: %s\r\n" % each for each in _error_headers(body))
            self.transport.write(b"HTTP/1.1 408 Request Timeout\r\n%s\r\n%s" % (headers, body))
        self.transport.close()
        self._schedule(RESPONSE_TIMEOUT, self.transport.abort)


class _BodyRefused(Exception):
    def __init__(self, status: int, message: str) -> None:
        self.status, self.message = status, message


class WholeBodies:
    """ASGI middleware that calls the application once the body is complete."""

    def __init__(self, app: Any) -> None:
        self._app, self._buffered = app, 0

    async def __call__(self, scope: _Message, receive: _Receive, send: _Send) -> None:
        body = bytearray()

        async def receive_whole() -> _Message:
            return {"type": "http.request", "body": bytes(body), "more_body": False}

        try:
            if await self._read(scope, receive, body):
                await self._app(scope, receive_whole, send)
        except _BodyRefused as refusal:
            error = _error_body(refusal.message)
            start = {"status": refusal.status, "headers": _error_headers(error)}
            await send({"type": "http.response.start", **start})
            await send({"type": "http.response.body", "body": error})
        finally:
            self._buffered -= len(body)

    async def _read(self, scope: _Message, receive: _Receive, body: bytearray) -> bool:
        """Fill `body`, or stop where the route will refuse it. False: the client has left."""
        announced = int(dict(scope["headers"]).get(b"content-length", 0))
        deadline = asyncio.get_running_loop().time() + REQUEST_TIMEOUT
        has_more = True
        while has_more and max(announced, len(body)) <= MAX_BODY_BYTES:
            if len(body) > SMALL_BODY_BYTES and self._buffered > MAX_BUFFERED_BYTES:
                raise _BodyRefused(503, "Too many large requests are arriving. Try again.")
            try:
                async with asyncio.timeout_at(deadline):
                    message = await receive()
            except TimeoutError:
                late = f"The body did not arrive within {REQUEST_TIMEOUT:g} s."
                raise _BodyRefused(408, late) from None
            if message["type"] == "http.disconnect":
                return False
            body += message["body"]
            self._buffered += len(message["body"])
            has_more = message["more_body"]
        return True


def _error_body(message: str) -> bytes:
    return json.dumps({"error": message}).encode() + b"\n"


def _error_headers(body: bytes) -> list[tuple[bytes, bytes]]:
    return [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
