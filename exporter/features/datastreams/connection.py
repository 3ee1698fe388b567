"""Opens a data stream's WebSocket, and explains why it failed or closed.

The service's error text may quote a position or a row, so only its error number is passed on.
"""

import logging
import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager

from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.frames import CloseCode
from websockets.http11 import Response
from websockets.sync.client import ClientConnection, connect

from exporter.features.datastreams.endpoint import SocketEndpoint, why_unreachable
from exporter.features.datastreams.state import Halt

MAX_QUEUED_FRAMES = 2  # With a full queue nothing is read, and TCP slows the service down.

_RETRYABLE = {408, 429, 502, 503, 504}
# The websockets library would log passwords and rows.
_SILENT_LOGGER = logging.Logger("websockets", logging.CRITICAL + 1)


class SocketError(Exception):
    """`rejected` means that the service was reached and refused, as for a purged position."""

    def __init__(self, message: str, halt: Halt | None = None, rejected: bool = False) -> None:
        self.message, self.halt, self.rejected = message, halt, rejected


@contextmanager
def connected(endpoint: SocketEndpoint, begin: str) -> Iterator[ClientConnection]:
    """Blocks until the socket is open. Raises SocketError, also for errors within the block."""
    config, host = endpoint.config, endpoint.host
    try:
        headers, tls = endpoint.login()
    except ValueError as error:
        raise SocketError(f"The sidecar cannot log in: {error}.") from None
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
            max_queue=MAX_QUEUED_FRAMES,
            logger=_SILENT_LOGGER,
        ) as socket:
            yield socket
    except InvalidStatus as error:
        raise _http_error(endpoint, error.response) from None
    except ConnectionClosed as error:
        raise _close_error(endpoint, error) from None
    except (OSError, WebSocketException) as error:
        raise _open_error(host, error) from None


def _open_error(host: str, error: Exception) -> SocketError:
    if isinstance(error, OSError):
        return _certificate_error(host, error) or SocketError(f"{host} {why_unreachable(error)}")
    advice = "Check the url, any proxy on the way, and whether it needs cert_file."
    return SocketError(f"{host} opened no WebSocket ({type(error).__name__}). {advice}")


def _certificate_error(host: str, error: BaseException | None) -> SocketError | None:
    reason = (error.reason or "") if isinstance(error, ssl.SSLError) else ""
    if re.search("ALERT.*(CERTIFICATE|UNKNOWN_CA)", reason):
        return SocketError(
            f"{host} refuses the sidecar's certificate ({reason}).", Halt.CREDENTIALS
        )
    return None


def _http_error(endpoint: SocketEndpoint, response: Response) -> SocketError:
    status, body = response.status_code, response.body
    host, answer = endpoint.host, f"HTTP {status}{_error_number(body.decode('latin-1'))}"
    if status in (401, 403):
        what = "credentials" if status == 401 else "role"
        return SocketError(f"{host} refuses the sidecar's {what} ({answer}).", Halt.CREDENTIALS)
    if status == 404:
        return SocketError(f"{host} does not find {endpoint.name} ({answer}).", rejected=True)
    return SocketError(
        f"{host} refused the connection ({answer}).", rejected=status not in _RETRYABLE
    )


def _close_error(endpoint: SocketEndpoint, error: ConnectionClosed) -> SocketError:
    host, config = endpoint.host, endpoint.config
    sent_code = error.sent.code if error.sent and not error.rcvd_then_sent else None
    if sent_code == CloseCode.MESSAGE_TOO_BIG:
        return SocketError(f"A message is larger than {config.max_message:,} bytes.", Halt.SIZE)
    if sent_code == CloseCode.INTERNAL_ERROR:
        return SocketError(
            f"The socket is dead: {host} answered no ping within {config.timeout:g}s."
        )
    if error.rcvd is None:
        # Under TLS 1.3 a certificate is refused only after the handshake.
        dropped = SocketError(f"The connection to {host} was dropped.", rejected=True)
        return _certificate_error(host, error.__cause__) or dropped
    how = f"code {error.rcvd.code}{_error_number(error.rcvd.reason)}"
    return SocketError(f"{host} closed the socket ({how}).", rejected=True)


def _error_number(text: str) -> str:
    return f", {match[0]}" if (match := re.search(r"\bOGG-[0-9]{5}\b", text)) else ""
