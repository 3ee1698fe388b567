"""A data stream's URL and credentials. The URL may hold a password, so show only `address`."""

import ssl
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from exporter.config import SocketConfig
from exporter.config.secrets import read_secret
from exporter.config.web import client_context
from exporter.http_client import basic_auth, login_headers


class SocketEndpoint:
    def __init__(self, url: str, config: SocketConfig) -> None:
        self.config, self._url = config, urlsplit(url)
        self.host, self.path = self._url.netloc.rpartition("@")[2], self._url.path.rstrip("/")
        self.address = f"{self._url.scheme}://{self.host}{self.path}"
        self.name = unquote(self.path.rpartition("/")[2])
        pairs = [pair.partition("=") for pair in self._url.query.split("&") if pair]
        self._parameters = ["".join(pair) for pair in pairs if pair[0].lower() != "begin"]
        # Not parse_qs, which would turn the + in a position or a time zone into a space.
        begin = next((unquote(value) for key, _, value in pairs if key.lower() == "begin"), "")
        self.begin = begin.lower() if begin.lower() in ("now", "earliest") else begin or "now"

    def url(self, begin: str) -> str:
        return f"{self.address}?{'&'.join([*self._parameters, 'begin=' + quote(begin, safe='')])}"

    def login(self) -> tuple[dict[str, str], ssl.SSLContext | None]:
        """Reads the credential files, and returns headers and a TLS context. Raises ValueError."""
        config, headers = self.config, self._headers()
        if self._url.scheme == "ws":
            return headers, None
        return headers, client_context(config.ca_file, config.cert_file, config.key_file)

    def file_versions(self) -> list[tuple[int, int] | None]:
        """Returns a value that changes when a credential file is replaced or written."""
        files = (self.config.password_file, self.config.cert_file, self.config.key_file)
        return [_file_version(file) for file in files if file]

    def _headers(self) -> dict[str, str]:
        if (file := self.config.password_file) is None:
            return login_headers(self._url)
        try:
            return {"Authorization": basic_auth(f"{self.config.user}:{read_secret(file)}")}
        except ValueError as error:
            raise ValueError(f"{file} {error}") from None


def why_unreachable(error: OSError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"is not trusted ({error.verify_message.rstrip('.')}). Check ca_file."
    if isinstance(error, ssl.SSLError):
        return f"failed in TLS ({error.reason or 'connection closed'}). Check wss:// and cert_file."
    return f"does not answer ({error.strerror or 'timed out'})."


def _file_version(file: Path) -> tuple[int, int] | None:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns
