"""A brake that sends an HTTP request, such as Kafka Connect's pause and resume."""

import ssl
from http.client import HTTPException
from urllib.parse import urlsplit

from exporter.brakes.base import Brake, BrakeError
from exporter.config import HookConfig
from exporter.config.brakes import HttpConfig, RequestConfig
from exporter.config.secrets import is_absent
from exporter.http_client import HttpClient, login_headers


class HttpBrake(Brake):
    def __init__(self, config: HttpConfig) -> None:
        self._config, self._requester = config, Requester(config)

    def engage(self) -> None:
        self._requester.send(self._config.stop)

    def release(self) -> None:
        self._requester.send(self._config.resume)


class Requester:
    def __init__(self, config: HttpConfig | HookConfig) -> None:
        self._config = config
        authority = None if config.ca_file and is_absent(config.ca_file) else config.ca_file
        try:
            self._tls = ssl.create_default_context(cafile=authority)
        except OSError as error:
            raise ValueError(f"ca_file cannot be used: {error.strerror}") from None

    def send(self, request: RequestConfig, json: bytes | None = None) -> None:
        """Blocks, and raises BrakeError."""
        url = urlsplit(request.url.get_secret_value())
        host = url.netloc.rpartition("@")[2]  # The rest of a URL may be secret.
        headers = {name: value.get_secret_value() for name, value in self._config.headers.items()}
        headers |= login_headers(url)
        path = (url.path or "/") + (f"?{url.query}" if url.query else "")
        body = request.body.get_secret_value().encode() if request.body else json
        if json:
            headers["Content-Type"] = "application/json"
        tls = self._tls if url.scheme == "https" else None
        client = HttpClient(host, tls, self._config.timeout)
        try:
            with client.request(request.method, path, headers, body) as response:
                status = response.status
        except OSError as error:
            raise BrakeError(f"{host} does not answer ({error.strerror or error})") from None
        except (HTTPException, ValueError) as error:
            raise BrakeError(f"the request to {host} failed ({type(error).__name__})") from None
        if not 200 <= status < 300:
            raise BrakeError(f"{host} answered {request.method} with status {status}")
