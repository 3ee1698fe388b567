"""One WebSocket, and what its end means. The service's own words may quote a position or a row, so
of them only an error's number is passed on."""

import logging
import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager

from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.frames import CloseCode
from websockets.sync.client import ClientConnection, connect

from exporter.features.datastreams.endpoint import Endpoint, why_unreachable
from exporter.ledger.datastreams.socket_state import Halt

QUEUED_FRAMES = 2  # Beyond them nothing is read, and TCP holds the service back.

_PASSING = {408, 429, 502, 503, 504}
_MUTE = logging.Logger("websockets", logging.CRITICAL + 1)  # It would log passwords and rows.


class Down(Exception):
    def __init__(self, message: str, halt: Halt | None = None, is_rebuff: bool = False) -> None:
        """`is_rebuff`: the service was there and would not go on, as for a lost position."""
        self.message, self.halt, self.is_rebuff = message, halt, is_rebuff


@contextmanager
def connected(endpoint: Endpoint, begin: str) -> Iterator[ClientConnection]:
    """Raises Down, also for what goes wrong within the block."""
    config, host = endpoint.config, endpoint.host
    try:
        headers, tls = endpoint.login()
    except ValueError as error:
        raise Down(f"The sidecar cannot log in: {error}.") from None
    try:
        with connect(
            endpoint.url(begin),
            ssl=tls,
            additional_headers=headers,
            proxy=None,
            compression=None,
            open_timeout=config.timeout,
            ping_interval=config.timeout,
            ping_timeout=config.timeout,
            close_timeout=1,
            max_size=config.max_message,
            max_queue=QUEUED_FRAMES,
            logger=_MUTE,
        ) as socket:
            yield socket
    except InvalidStatus as error:
        raise _refused(endpoint, error.response.status_code, bytes(error.response.body)) from None
    except ConnectionClosed as error:
        raise _closed(endpoint, error) from None
    except (OSError, WebSocketException) as error:
        raise _unopened(host, error) from None


def _unopened(host: str, error: Exception) -> Down:
    if isinstance(error, OSError):
        return _tls_refusal(host, error) or Down(f"{host} {why_unreachable(error)}")
    advice = "Check the url, any proxy on the way, and whether it needs cert_file."
    return Down(f"{host} opened no WebSocket ({type(error).__name__}). {advice}")


def _tls_refusal(host: str, error: BaseException | None) -> Down | None:
    reason = (error.reason or "") if isinstance(error, ssl.SSLError) else ""
    if re.search("ALERT.*(CERTIFICATE|UNKNOWN_CA)", reason):
        return Down(f"{host} refuses the sidecar's certificate ({reason}).", Halt.CREDENTIALS)
    return None


def _refused(endpoint: Endpoint, status: int, body: bytes) -> Down:
    host, answer = endpoint.host, f"HTTP {status}{_error_number(body.decode('latin-1'))}"
    if status in (401, 403):
        what = "credentials" if status == 401 else "role"
        return Down(f"{host} refuses the sidecar's {what} ({answer}).", Halt.CREDENTIALS)
    if status == 404:
        return Down(f"{host} does not find {endpoint.name} ({answer}).", is_rebuff=True)
    return Down(f"{host} refused the connection ({answer}).", is_rebuff=status not in _PASSING)


def _closed(endpoint: Endpoint, error: ConnectionClosed) -> Down:
    host, config = endpoint.host, endpoint.config
    ours = error.sent.code if error.sent and not error.rcvd_then_sent else None
    if ours == CloseCode.MESSAGE_TOO_BIG:
        return Down(f"A message is larger than {config.max_message:,} bytes.", Halt.SIZE)
    if ours == CloseCode.INTERNAL_ERROR:
        return Down(f"The socket is dead: {host} answered no ping within {config.timeout:g}s.")
    if error.rcvd is None:
        # Under TLS 1.3 a certificate is refused only after the handshake.
        cut = Down(f"The connection to {host} was cut.", is_rebuff=True)
        return _tls_refusal(host, error.__cause__) or cut
    how = f"code {error.rcvd.code}{_error_number(error.rcvd.reason)}"
    return Down(f"{host} closed the socket ({how}).", is_rebuff=True)


def _error_number(text: str) -> str:
    return f", {match[0]}" if (match := re.search(r"\bOGG-[0-9]{5}\b", text)) else ""
