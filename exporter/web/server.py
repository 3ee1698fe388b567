"""uvicorn on a thread of its own."""

import asyncio
import socket
from threading import Thread
from typing import Any

import uvicorn
from a2wsgi import WSGIMiddleware

from exporter.config import ConfigError
from exporter.config.values import Address
from exporter.config.web import TlsConfig
from exporter.web.tls import renewing_context


class _Uvicorn(uvicorn.Server):
    async def main_loop(self) -> None:
        """uvicorn's own wakes ten times a second, which is a quarter of an idle sidecar's cost."""
        while not await self.on_tick(0):
            await asyncio.sleep(0.5)


class Server:
    def __init__(self, address: Address, tls: TlsConfig | None = None) -> None:
        """Binds at once, so that an address in use is an error of the start."""
        family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        try:
            self._socket = socket.create_server(address, family=family)
        except OSError as error:
            cause = str(error.strerror).partition(" (while")[0]
            raise ConfigError(f"listen: cannot listen on {address}: {cause}") from None
        # asyncio leaves this off for a socket that it did not make, which costs each answer 40 ms.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._context = renewing_context(tls) if tls else None
        scheme = "https" if tls else "http"
        self.url = f"{scheme}://{address._replace(port=self._socket.getsockname()[1])}"

    def start(self, app: Any) -> None:
        context = self._context
        config = uvicorn.Config(
            WSGIMiddleware(app),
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
        self._server.should_exit = True
        self._thread.join()
