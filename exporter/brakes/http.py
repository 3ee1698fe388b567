"""A brake that sends an HTTP request, such as Kafka Connect's pause and resume."""

import ssl
from base64 import b64encode
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import unquote, urlsplit

from exporter.brakes.base import Brake, BrakeError
from exporter.config.brakes import HttpConfig, RequestConfig


class HttpBrake(Brake):
    def __init__(self, config: HttpConfig) -> None:
        self._config = config
        try:
            self._tls = ssl.create_default_context(cafile=config.ca_file)
        except OSError as error:
            raise ValueError(f"ca_file cannot be used: {error.strerror}") from None

    def engage(self) -> None:
        self._send(self._config.stop)

    def release(self) -> None:
        self._send(self._config.resume)

    def _send(self, request: RequestConfig) -> None:
        """Redirects are not followed, because a login page's 200 would look like a stop."""
        url, timeout = urlsplit(request.url.get_secret_value()), self._config.timeout
        host = url.netloc.rpartition("@")[2]  # The rest of a URL may be secret.
        headers = {name: value.get_secret_value() for name, value in self._config.headers.items()}
        if url.username is not None:
            login = f"{unquote(url.username)}:{unquote(url.password or '')}"
            headers["Authorization"] = f"Basic {b64encode(login.encode()).decode()}"
        path = (url.path or "/") + (f"?{url.query}" if url.query else "")
        body = request.body.get_secret_value().encode() if request.body else None
        connection = (
            HTTPSConnection(host, timeout=timeout, context=self._tls)
            if url.scheme == "https"
            else HTTPConnection(host, timeout=timeout)
        )
        try:
            with closing(connection):
                connection.request(request.method, path, body, headers)
                status = connection.getresponse().status
        except OSError as error:
            raise BrakeError(f"{host} does not answer ({error.strerror or error})") from None
        except (HTTPException, ValueError) as error:
            raise BrakeError(f"the request to {host} failed ({type(error).__name__})") from None
        if not 200 <= status < 300:
            raise BrakeError(f"{host} answered {request.method} with status {status}")
