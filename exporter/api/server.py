"""The HTTP server: uvicorn on its own thread, with optional TLS."""

import asyncio
import socket
import ssl
from threading import Thread
from typing import Any, Self

import structlog
import uvicorn
from a2wsgi import WSGIMiddleware

from exporter.api.limits import TimedProtocol, WholeBodies
from exporter.api.peer_client import file_fingerprint
from exporter.config import ConfigError
from exporter.config.values import Address
from exporter.config.web import TlsConfig
from exporter.model.lease import Endpoint

log = structlog.get_logger()


class _Uvicorn(uvicorn.Server):
    async def main_loop(self) -> None:
        """Tick twice a second. uvicorn's ten ticks are a quarter of an idle sidecar's CPU."""
        while not await self.on_tick(0):
            await asyncio.sleep(0.5)


class Server:
    def __init__(self, address: Address, tls: TlsConfig | None = None) -> None:
        """Bind the address now, so that start-up fails if it is in use. Raises ConfigError."""
        family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        try:
            self._socket = socket.create_server(address, family=family)
        except OSError as error:
            cause = str(error.strerror).partition(" (while")[0]
            raise ConfigError(f"listen: cannot listen on {address}: {cause}") from None
        # asyncio sets TCP_NODELAY only on its own sockets. Without it, each response waits 40 ms.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._certificates = _Certificates(tls) if tls else None
        self._scheme = "https" if tls else "http"
        self._address = address._replace(port=self._socket.getsockname()[1])
        self.url = f"{self._scheme}://{self._address}"

    def endpoint(self, advertised: Address | None, local_host: str) -> Endpoint:
        """Where others reach it. `local_host` stands in for "every address"."""
        address = advertised or self._address
        if address.host in ("0.0.0.0", "::"):
            address = address._replace(host=local_host)
        certificate = self._certificates.reload().fingerprint if self._certificates else None
        return Endpoint(f"{self._scheme}://{address}", certificate)

    def start(self, app: Any) -> None:
        context = self._certificates.first_context if self._certificates else None
        config = uvicorn.Config(
            # With no limit on the queue, a client that reads slowly holds no thread.
            WholeBodies(WSGIMiddleware(app, send_queue_size=0)),
            http=TimedProtocol,
            log_config=None,
            log_level="error",
            access_log=False,
            server_header=False,
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=2,
            ssl_context_factory=(lambda *_: context) if context else None,
        )
        self._server = _Uvicorn(config)
        self._thread = Thread(target=self._server.run, args=[[self._socket]], name="web")
        self._thread.start()

    def stop(self) -> None:
        """Block until the server has stopped. Open requests get two seconds."""
        self._server.should_exit = True
        self._thread.join()


class _Certificates:
    """They are loaded again at the first handshake after their files change."""

    def __init__(self, tls: TlsConfig) -> None:
        self._tls, self._versions = tls, _file_versions(tls)
        self._load()
        self.first_context = self._context
        self.first_context.sni_callback = self._on_hello  # Also if a client sends no server name.

    def reload(self) -> Self:
        if (latest := _file_versions(self._tls)) != self._versions:
            self._versions = latest
            try:
                self._load()
                log.info("certificates renewed")
            except (ValueError, OSError) as error:  # For example, the new key is not written yet.
                log.warning("certificates not renewed", cause=str(error))
        return self

    def _load(self) -> None:
        context = self._tls.context()
        self._context, self.fingerprint = context, file_fingerprint(self._tls.cert_file)

    def _on_hello(self, connection: ssl.SSLObject | ssl.SSLSocket, *_: object) -> None:
        connection.context = self.reload()._context


def _file_versions(tls: TlsConfig) -> list[tuple[int, int, int]]:
    try:
        stats = [file.stat() for file in tls.files.values()]
    except OSError:
        return []
    return [(stat.st_ino, stat.st_size, stat.st_ctime_ns) for stat in stats]
