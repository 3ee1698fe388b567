"""Talks to a running sidecar."""

from collections.abc import Callable
from http.client import HTTPException
from typing import TypeVar
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import click
import msgspec

from exporter.cli.common import CannotTell
from exporter.config.schema import DEFAULT_LISTEN
from exporter.ledger.views import Snapshot

TIMEOUT = 30

_T = TypeVar("_T")


class Client:
    def __init__(self, url: str) -> None:
        url = url.strip().rstrip("/")
        self.url = url if "://" in url else f"http://{url}"
        if not self.url.lower().startswith(("http://", "https://")):
            raise ValueError("must begin with http:// or https://")

    def snapshot(self) -> Snapshot:
        return self._send(Request(f"{self.url}/api/v1/status"), Snapshot)

    def _send(self, request: Request, kind: type[_T]) -> _T:
        try:
            with urlopen(request, timeout=TIMEOUT) as response:
                return msgspec.json.decode(response.read(), type=kind)
        except HTTPError as error:
            raise CannotTell(f"The sidecar at {self.url} answered {error.code}.") from None
        except (OSError, HTTPException, ValueError) as error:
            if isinstance(error, msgspec.DecodeError):
                raise CannotTell(f"What answers at {self.url} is not a tlsync sidecar.") from None
            cause = getattr(error, "reason", error)
            raise CannotTell(f"No sidecar answers at {self.url} ({cause}). Check --url.") from None


url_option: Callable[[Callable[..., None]], Callable[..., None]] = click.option(
    "--url",
    "client",
    type=Client,
    metavar="URL",
    envvar="TLSYNC_URL",
    show_envvar=True,
    default=f"http://{DEFAULT_LISTEN}",
    help="The sidecar.",
)
