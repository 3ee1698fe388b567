"""Talks to a running sidecar."""

import os
from collections.abc import Callable
from functools import wraps
from http.client import HTTPException
from pathlib import Path
from typing import Any, TypeVar
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import Request, urlopen

import click
import msgspec

from exporter.cli.common import CannotTell, Command
from exporter.config.schema import DEFAULT_LISTEN
from exporter.config.secrets import one_line, read_secret
from exporter.ledger.views import Snapshot

TIMEOUT = 30

_T = TypeVar("_T")


class Refused(click.ClickException):
    """The state of the stream does not allow it."""


def route(stream: str, receiver: str | None, action: str) -> str:
    own = "" if receiver is None else f"/receivers/{quote(receiver, safe='')}"
    return f"/api/v1/streams/{quote(stream, safe='')}{own}/{action}"


class Client:
    def __init__(self, url: str) -> None:
        url = url.strip().rstrip("/")
        self.url = url if "://" in url else f"http://{url}"
        self.token_file: Path | None = None
        if not self.url.lower().startswith(("http://", "https://")):
            raise ValueError("must begin with http:// or https://")

    def snapshot(self) -> Snapshot:
        return self.get("/api/v1/status", Snapshot)

    def get(self, path: str, kind: type[_T]) -> _T:
        return self._send(Request(self.url + path), kind)

    def post(self, path: str, body: object, kind: type[_T]) -> _T:
        request = Request(self.url + path, msgspec.json.encode(body))
        request.add_header("Content-Type", "application/json")
        bearer = f"Bearer {self.token()}".encode().decode("latin-1")
        request.add_unredirected_header("Authorization", bearer)
        return self._send(request, kind)

    def token(self) -> str:
        try:
            if self.token_file:
                return read_secret(self.token_file)
            return one_line(os.environ["TLSYNC_TOKEN"])
        except KeyError:
            raise CannotTell(
                "This needs a token: set TLSYNC_TOKEN, or give --token-file."
            ) from None
        except ValueError as error:
            raise CannotTell(f"{self.token_file or 'TLSYNC_TOKEN'} {error}.") from None

    def _send(self, request: Request, kind: type[_T]) -> _T:
        try:
            with urlopen(request, timeout=TIMEOUT) as response:
                return msgspec.json.decode(response.read(), type=kind)
        except HTTPError as error:
            raise self._refusal(error) from None
        except msgspec.DecodeError:
            raise CannotTell(f"What answers at {self.url} is not a tlsync sidecar.") from None
        except (OSError, HTTPException, ValueError) as error:
            cause = getattr(error, "reason", error)
            raise CannotTell(f"No sidecar answers at {self.url} ({cause}). Check --url.") from None

    def _refusal(self, error: HTTPError) -> click.ClickException:
        try:
            message = msgspec.json.decode(error.read(), type=dict[str, str])["error"]
        except (msgspec.DecodeError, KeyError):
            return CannotTell(f"{self.url} answered with status {error.code}.")
        return Refused(message) if error.code == 409 else CannotTell(message)


url_option: Callable[[Command], Command] = click.option(
    "--url",
    "client",
    type=Client,
    metavar="URL",
    envvar="TLSYNC_URL",
    show_envvar=True,
    default=f"http://{DEFAULT_LISTEN}",
    help="The sidecar.",
)


def control_options(command: Command) -> Command:
    """Passes the command a `client` that can post."""

    @url_option
    @click.option("--token-file", type=Path, metavar="FILE", help="In place of TLSYNC_TOKEN.")
    @wraps(command)
    def with_token(client: Client, token_file: Path | None, **options: Any) -> None:
        client.token_file = token_file
        command(client=client, **options)

    return with_token
