"""Requests from one replica to another."""

import re
import socket
import ssl
from base64 import b64decode
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from exporter.config.web import TlsConfig, load_identity
from exporter.http_client import HttpClient
from exporter.model.lease import Endpoint

CONNECT_TIMEOUT = 1.5


class Reply(NamedTuple):
    status: int
    headers: list[tuple[str, str]]
    body: bytes


class PeerClient:
    """Any thread may use it.

    A certificate seldom names a pod's address. So a replica is trusted if it has the very
    certificate that it has published, through the database or a heartbeat.
    """

    def __init__(self, tls: TlsConfig | None) -> None:
        self._tls = tls
        self._waiting: dict[socket.socket, str] = {}  # With the URL of each.

    def request(
        self,
        to: Endpoint,
        method: str,
        path: str,
        headers: dict[str, str],
        body: bytes | None,
        timeout: float,
    ) -> Reply:
        """Blocks. Raises OSError, HTTPException or ValueError."""
        scheme, _, host = to.url.partition("://")
        tls = None if scheme == "http" else self._tls_context()
        with HttpClient(host, tls, CONNECT_TIMEOUT).connect() as connection:
            sock = connection.sock
            if isinstance(sock, ssl.SSLSocket):
                certificate = sock.getpeercert(binary_form=True) or b""
                if _fingerprint(certificate) != to.fingerprint:
                    raise ValueError("it has another certificate than it has published")
            sock.settimeout(timeout)
            self._waiting[sock] = to.url
            try:
                connection.request(method, path, body, headers)
                with connection.getresponse() as response:
                    return Reply(response.status, response.getheaders(), response.read())
            finally:
                del self._waiting[sock]

    def abort(self, to: Endpoint) -> None:
        """Make the requests that wait for this replica fail."""
        for sock, url in self._waiting.copy().items():
            if url == to.url:
                with suppress(OSError):
                    socket.socket.shutdown(sock, socket.SHUT_RDWR)  # TLS's own is not thread-safe.

    def _tls_context(self) -> ssl.SSLContext:
        """It verifies nothing, since `request` compares the certificate itself."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        if self._tls and self._tls.client_auth_type == "RequireAndVerifyClientCert":
            load_identity(context, self._tls.cert_file, self._tls.key_file)
        return context


def file_fingerprint(chain: Path) -> str | None:
    """Of the first certificate in a PEM file. Raises OSError."""
    first = re.search(rb"BEGIN CERTIFICATE-----([^-]+)", chain.read_bytes())
    return _fingerprint(b64decode(first[1])) if first else None


def _fingerprint(certificate: bytes) -> str:
    return sha256(certificate).hexdigest()
