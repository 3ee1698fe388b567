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
from websockets.sync.client import ClientConnection, connect

from exporter.features.datastreams.endpoint import Endpoint, why_unreachable
from exporter.ledger.datastreams.socket_state import Halt

MAX_QUEUED_FRAMES = 2  # With a full queue nothing is read, and TCP slows the service down.

_RETRYABLE_STATUSES = {408, 429, 502, 503, 504}
# The websockets library would log passwords and rows.
_SILENT_LOGGER = logging.Logger("websockets", logging.CRITICAL + 1)


class ConnectionFailure(Exception):
    """`is_rejection` means that the service was reached and refused, as for a purged position."""

    def __init__(self, message: str, halt: Halt | None = None, is_rejection: bool = False) -> None:
        self.message, self.halt, self.is_rejection = message, halt, is_rejection


@contextmanager
def connected(endpoint: Endpoint, begin: str) -> Iterator[ClientConnection]:
    """Opens the socket, and blocks for up to the configured timeout.

    Raises ConnectionFailure, also for network errors within the block.
    """
    config, host = endpoint.config, endpoint.host
    try:
        headers, tls = endpoint.login()
    except ValueError as error:
        raise ConnectionFailure(f"The sidecar cannot log in: {error}.") from None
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
        raise _http_failure(
            endpoint, error.response.status_code, bytes(error.response.body)
        ) from None
    except ConnectionClosed as error:
        raise _close_failure(endpoint, error) from None
    except (OSError, WebSocketException) as error:
        raise _open_failure(host, error) from None


def _open_failure(host: str, error: Exception) -> ConnectionFailure:
    if isinstance(error, OSError):
        return _certificate_failure(host, error) or ConnectionFailure(
            f"{host} {why_unreachable(error)}"
        )
    advice = "Check the url, any proxy on the way, and whether it needs cert_file."
    return ConnectionFailure(f"{host} opened no WebSocket ({type(error).__name__}). {advice}")


def _certificate_failure(host: str, error: BaseException | None) -> ConnectionFailure | None:
    reason = (error.reason or "") if isinstance(error, ssl.SSLError) else ""
    if re.search("ALERT.*(CERTIFICATE|UNKNOWN_CA)", reason):
        return ConnectionFailure(
            f"{host} refuses the sidecar's certificate ({reason}).", Halt.CREDENTIALS
        )
    return None


def _http_failure(endpoint: Endpoint, status: int, body: bytes) -> ConnectionFailure:
    host, answer = endpoint.host, f"HTTP {status}{_error_number(body.decode('latin-1'))}"
    if status in (401, 403):
        what = "credentials" if status == 401 else "role"
        return ConnectionFailure(
            f"{host} refuses the sidecar's {what} ({answer}).", Halt.CREDENTIALS
        )
    if status == 404:
        return ConnectionFailure(
            f"{host} does not find {endpoint.name} ({answer}).", is_rejection=True
        )
    return ConnectionFailure(
        f"{host} refused the connection ({answer}).", is_rejection=status not in _RETRYABLE_STATUSES
    )


def _close_failure(endpoint: Endpoint, error: ConnectionClosed) -> ConnectionFailure:
    host, config = endpoint.host, endpoint.config
    sent_code = error.sent.code if error.sent and not error.rcvd_then_sent else None
    if sent_code == CloseCode.MESSAGE_TOO_BIG:
        return ConnectionFailure(
            f"A message is larger than {config.max_message:,} bytes.", Halt.SIZE
        )
    if sent_code == CloseCode.INTERNAL_ERROR:
        return ConnectionFailure(
            f"The socket is dead: {host} answered no ping within {config.timeout:g}s."
        )
    if error.rcvd is None:
        # Under TLS 1.3 a certificate is refused only after the handshake.
        dropped = ConnectionFailure(f"The connection to {host} was dropped.", is_rejection=True)
        return _certificate_failure(host, error.__cause__) or dropped
    how = f"code {error.rcvd.code}{_error_number(error.rcvd.reason)}"
    return ConnectionFailure(f"{host} closed the socket ({how}).", is_rejection=True)


def _error_number(text: str) -> str:
    return f", {match[0]}" if (match := re.search(r"\bOGG-[0-9]{5}\b", text)) else ""
