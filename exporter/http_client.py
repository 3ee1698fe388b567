"""The service's HTTP client: for the brakes, the features and the replicas."""

import ssl
from base64 import b64encode
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPResponse, HTTPSConnection
from urllib.parse import SplitResult, unquote


@dataclass(frozen=True)
class HttpClient:
    """It uses no proxy, and follows no redirect, as a login page's 200 would look like success."""

    host: str  # HOST[:PORT]
    tls: ssl.SSLContext | None
    timeout: float

    @contextmanager
    def connect(self) -> Iterator[HTTPConnection]:
        """Block until the connection is open. Raises OSError, HTTPException or ValueError."""
        connection = (
            HTTPSConnection(self.host, timeout=self.timeout, context=self.tls)
            if self.tls
            else HTTPConnection(self.host, timeout=self.timeout)
        )
        with closing(connection):
            connection.connect()
            yield connection

    @contextmanager
    def request(
        self, method: str, path: str, headers: dict[str, str], body: bytes | None = None
    ) -> Iterator[HTTPResponse]:
        """Block until the answer's headers arrive. Raises as `connect` does."""
        with self.connect() as connection:
            connection.request(method, path, body, headers)
            with connection.getresponse() as response:
                yield response


def basic_auth(login: str) -> str:
    """Return the Authorization header for USER:PASSWORD."""
    return f"Basic {b64encode(login.encode()).decode()}"


def login_headers(url: SplitResult) -> dict[str, str]:
    """The Authorization header for the URL's user and password, if it has them."""
    if url.username is None:
        return {}
    return {"Authorization": basic_auth(f"{unquote(url.username)}:{unquote(url.password or '')}")}
