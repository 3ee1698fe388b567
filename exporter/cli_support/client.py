"""The HTTP client of a running sidecar, and the options that configure it."""

import os
import ssl
from collections.abc import Callable
from functools import wraps
from http.client import HTTPException
from pathlib import Path
from typing import Any, TypeVar
from urllib.error import HTTPError, URLError
from urllib.parse import quote
from urllib.request import Request, urlopen

import click
import msgspec

from exporter.cli_support.options import Callback, json_option
from exporter.cli_support.output import CliError, with_url
from exporter.config.schema import DEFAULT_LISTEN
from exporter.config.secrets import one_line, read_secret
from exporter.config.web import client_context
from exporter.http_client import basic_auth
from exporter.status.views import Status

TIMEOUT = 30

_T = TypeVar("_T")


class StateError(click.ClickException):
    """The state of the stream does not allow the action. Exits with status 1."""


class Unauthorized(CliError):
    """The sidecar answered with HTTP 401."""


def route(stream: str, receiver: str | None, action: str) -> str:
    receiver_path = "" if receiver is None else f"/receivers/{quote(receiver, safe='')}"
    return f"/api/v1/streams/{quote(stream, safe='')}{receiver_path}/{action}"


class Client:
    """Each request blocks, and raises CliError or StateError. `login` is USER:PASSWORD."""

    def __init__(self, url: str, tls: ssl.SSLContext | None = None, login: str = "") -> None:
        url = url.strip().rstrip("/")
        if "@" in url:
            raise CliError("--url must hold no password: use --user, and set TLSYNC_PASSWORD.")
        self.url = url if "://" in url else f"{'https' if tls else 'http'}://{url}"
        self.token_file: Path | None = None
        self._tls, self._login = tls, login
        if not self.url.lower().startswith(("http://", "https://")):
            raise CliError("--url must begin with http:// or https://.")

    def status(self) -> Status:
        return self.get("/api/v1/status", Status)

    def get(self, path: str, kind: type[_T]) -> _T:
        """Sends the login, if there is one. Otherwise it retries with the token after a 401."""
        basic = basic_auth(self._login) if self._login else ""
        try:
            return self._send(Request(self.url + path), basic, kind)
        except Unauthorized:
            if self._login:
                raise
        if not self.token_file and "TLSYNC_TOKEN" not in os.environ:
            raise CliError("This sidecar needs a login: give --user, and set TLSYNC_PASSWORD.")
        return self._send(Request(self.url + path), f"Bearer {self.token()}", kind)

    def post(self, path: str, body: object, kind: type[_T]) -> _T:
        request = Request(self.url + path, msgspec.json.encode(body))
        request.add_header("Content-Type", "application/json")
        return self._send(request, f"Bearer {self.token()}", kind)

    def token(self) -> str:
        return _secret("token", self.token_file)

    def decode(self, answer: bytes, kind: type[_T]) -> _T:
        try:
            return msgspec.json.decode(answer, type=kind)
        except msgspec.DecodeError:
            raise CliError(f"What answers at {self.url} is not a tlsync sidecar.") from None

    def _send(self, request: Request, authorization: str, kind: type[_T]) -> _T:
        if authorization:
            value = authorization.encode().decode("latin-1")
            request.add_unredirected_header("Authorization", value)
        try:
            with urlopen(request, timeout=TIMEOUT, context=self._tls) as response:
                return self.decode(response.read(), kind)
        except HTTPError as error:
            raise self._http_error(error) from None
        except (OSError, HTTPException, ValueError) as error:
            raise self._no_answer(error.reason if isinstance(error, URLError) else error) from None

    def _http_error(self, error: HTTPError) -> click.ClickException:
        try:
            message = msgspec.json.decode(error.read(), type=dict[str, str])["error"]
        except (msgspec.DecodeError, KeyError):
            return CliError(f"{self.url} answered with status {error.code}.")
        return {401: Unauthorized, 409: StateError}.get(error.code, CliError)(with_url(message))

    def _no_answer(self, cause: object) -> CliError:
        if isinstance(cause, ssl.SSLCertVerificationError):
            why = cause.verify_message.rstrip(".")
            return CliError(f"{self.url} is not trusted ({why}). Check --ca-file.")
        hint = "It may be down; or check --url and TLSYNC_URL."
        if isinstance(cause, ssl.SSLError | ConnectionResetError | BrokenPipeError):
            hint = "Check --url for http or https, and whether it needs --cert-file."
        return CliError(f"No sidecar answers at {self.url} ({cause}). {hint}")


def _secret(what: str, file: Path | None) -> str:
    variable = f"TLSYNC_{what.upper()}"
    try:
        return read_secret(file) if file else one_line(os.environ[variable])
    except KeyError:
        raise CliError(f"This needs a {what}: set {variable}, or give --{what}-file.") from None
    except ValueError as error:
        raise CliError(f"{file or variable} {error}.") from None


def _tls(authority: Path | None, cert: Path | None, key: Path | None) -> ssl.SSLContext | None:
    if key and not cert:
        raise CliError("--key-file needs --cert-file.")
    if not authority and not cert:
        return None
    try:
        return client_context(authority, cert, key)
    except ValueError as error:
        raise CliError(f"{error}.") from None


def _option(name: str, help: str, **more: Any) -> Callable[[Callback], Callback]:
    variable = f"TLSYNC_{name.upper().replace('-', '_')}"
    more = more or {"type": Path, "metavar": "FILE"}
    return click.option(f"--{name}", envvar=variable, show_envvar=True, help=help, **more)


def url_option(command: Callback) -> Callback:
    """Adds the options that reach a sidecar, and passes the command a `client`."""

    @_option("url", "The sidecar.", metavar="URL", default=f"http://{DEFAULT_LISTEN}")
    @_option("ca-file", "Who signed its certificate.")
    @_option("cert-file", "A client certificate.")
    @_option("key-file", "That certificate's key.")
    @_option("user", "For basic authentication.", metavar="NAME")
    @click.option("--password-file", type=Path, metavar="FILE", help="In place of TLSYNC_PASSWORD.")
    @wraps(command)
    def with_client(url: str, user: str | None, password_file: Path | None, **options: Any) -> None:
        tls = _tls(*(options.pop(name) for name in ("ca_file", "cert_file", "key_file")))
        login = f"{user}:{_secret('password', password_file)}" if user else ""
        command(client=Client(url, tls, login), **options)

    return with_client


def control_options(command: Callback) -> Callback:
    """Adds --token-file to `url_option`, so that the `client` can post."""

    @url_option
    @click.option("--token-file", type=Path, metavar="FILE", help="In place of TLSYNC_TOKEN.")
    @wraps(command)
    def with_token(client: Client, token_file: Path | None, **options: Any) -> None:
        client.token_file = token_file
        command(client=client, **options)

    return with_token


def receiver_options(command: Callback) -> Callback:
    """Adds the arguments STREAM and RECEIVER, `control_options` and --json."""
    command = control_options(json_option(command))
    return click.argument("stream")(click.argument("receiver")(command))
