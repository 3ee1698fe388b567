"""The keys of a stream that is read from GoldenGate Data Streams."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, PlainValidator, SecretStr, model_validator

from exporter.config.values import Duration, Name, Section

if TYPE_CHECKING:
    from exporter.config.schema import Stream

_BYTES = {"b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "kib": 2**10, "mib": 2**20, "gib": 2**30}
_NEEDLESS_FOR_RECEIVERS = {
    "group": "Data Streams has no groups",
    "checkpoint": "say under position where the receiver keeps its pos",
    "checks_order": "its records name no predecessor",
    "stop_on_gap": "no gap can be proved on a data stream",
}


def _url(value: SecretStr) -> SecretStr:
    text = value.get_secret_value().strip()
    try:
        parts = urlsplit(text)
        is_valid = parts.scheme in ("ws", "wss") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    # An unencoded / ? or # in a password would leave a piece of it in the address that is shown.
    if not is_valid or not re.fullmatch(r"[^@]*/[^/@]+/?", parts.path) or "@" in parts.query:
        raise ValueError("must be such as wss://HOST/services/v2/stream/NAME")
    if not re.fullmatch(r"[!-~]+", text) or "#" in text:
        raise ValueError("must have spaces, # and the like percent-encoded")
    return SecretStr(text)


def parse_size(value: object) -> int:
    match = re.fullmatch(r"([0-9]{1,10}) *([a-z]*)", str(value).strip().lower())
    size = int(match[1]) * _BYTES.get(match[2] or "b", 0) if match else 0
    if not 2**10 <= size <= 2**30:
        raise ValueError("must be a size from 1KiB to 1GiB, such as 32MiB")
    return size


SocketUrl = Annotated[SecretStr, AfterValidator(_url)]


class Socket(Section):
    user: Name | None = None
    password_file: Path | None = None
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    max_message: Annotated[int, PlainValidator(parse_size)] = 32 * 2**20
    timeout: Duration = 10
    longest_back_off: Duration = 30
    silent_after: Duration = 600
    rest: bool = True
    rest_interval: Duration = 60

    @model_validator(mode="after")
    def _in_pairs(self) -> Self:
        if (self.user is None) != (self.password_file is None):
            raise ValueError("user and password_file go together")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        return self


class Position(Section):
    sql: SecretStr | None = None
    query: str | None = None
    file: Path | None = None
    field: Name | None = None
    grace: Duration = 10

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        given = {key for key in ("sql", "query", "file", "field") if getattr(self, key)}
        if given not in ({"sql", "query"}, {"file"}, {"file", "field"}):
            raise ValueError("needs either sql and query, or file (with field, if that is JSON)")
        return self


def with_format(stream: object) -> object:
    """A data stream has only one format, so it need not be named."""
    has_url = isinstance(stream, dict) and stream.get("url")
    return {"format": "goldengate"} | stream if isinstance(stream, dict) and has_url else stream


def check_source(stream: "Stream") -> None:
    """Raises ValueError for a key that belongs to the other kind of source."""
    if stream.url is None:
        if "socket" in stream.model_fields_set or any(r.position for r in stream.receivers):
            raise ValueError("socket and position need url: they are for GoldenGate Data Streams")
        return
    if keys := {"topic", "sender"} & stream.model_fields_set:
        raise ValueError(f"{min(keys)} cannot be used with url")
    if stream.format != "goldengate":
        raise ValueError("with url, the format is goldengate")
    parts, socket = urlsplit(stream.url.get_secret_value()), stream.socket
    if parts.username is not None and socket.user:
        raise ValueError("give the user either in url or under socket")
    if parts.scheme == "ws" and (socket.ca_file or socket.cert_file):
        raise ValueError("ca_file and cert_file need a url that begins with wss://")
    for receiver in stream.receivers:
        reasons = {
            k: v for k, v in _NEEDLESS_FOR_RECEIVERS.items() if k in receiver.model_fields_set
        }
        if "kafka_acl" in receiver.named_brakes:
            reasons["kafka_acl"] = "the receiver does not read from Kafka"
        for key, reason in reasons.items():
            raise ValueError(f"{key} of {receiver.name!r} cannot be used with url: {reason}")
