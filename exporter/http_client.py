"""The HTTP client of the brakes and the features."""

import ssl
from base64 import b64encode
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPResponse, HTTPSConnection


@dataclass(frozen=True)
class HttpClient:
    """It uses no proxy, and follows no redirect, as a login page's 200 would look like success."""

    host: str  # HOST[:PORT]
    tls: ssl.SSLContext | None
    timeout: float

    @contextmanager
    def request(
        self, method: str, path: str, headers: dict[str, str], body: bytes | None = None
    ) -> Iterator[HTTPResponse]:
        """Block until the answer's headers arrive. Raises OSError, HTTPException or ValueError."""
        connection = (
            HTTPSConnection(self.host, timeout=self.timeout, context=self.tls)
            if self.tls
            else HTTPConnection(self.host, timeout=self.timeout)
        )
        with closing(connection):
            connection.request(method, path, body, headers)
            with connection.getresponse() as response:
                yield response


def basic_auth(login: str) -> str:
    """Return the Authorization header for USER:PASSWORD."""
    return f"Basic {b64encode(login.encode()).decode()}"
