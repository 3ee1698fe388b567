"""The keys of a stream that is read from GoldenGate Data Streams."""

import re
from pathlib import Path
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, PlainValidator, SecretStr, model_validator

from exporter.config.values import Duration, Name, Section, is_url

_BYTES = {"b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "kib": 2**10, "mib": 2**20, "gib": 2**30}


def _url(value: SecretStr) -> SecretStr:
    text = value.get_secret_value().strip()
    parts = urlsplit(text) if is_url(text, ("ws", "wss")) else None
    # An unencoded / ? or # in a password would leak part of it into the address that is logged.
    if not parts or not re.fullmatch(r"[^@]*/[^/@]+/?", parts.path) or "@" in parts.query:
        raise ValueError("must be such as wss://HOST/services/v2/stream/NAME")
    if not re.fullmatch(r"[!-~]+", text) or "#" in text:
        raise ValueError("must have spaces, # and the like percent-encoded")
    return SecretStr(text)


def _size(value: object) -> int:
    match = re.fullmatch(r"([0-9]{1,10}) *([a-z]*)", str(value).strip().lower())
    size = int(match[1]) * _BYTES.get(match[2] or "b", 0) if match else 0
    if not 2**10 <= size <= 2**30:
        raise ValueError("must be a size from 1KiB to 1GiB, such as 32MiB")
    return size


SocketUrl = Annotated[SecretStr, AfterValidator(_url)]


class SocketConfig(Section):
    user: Name | None = None
    password_file: Path | None = None
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    max_message: Annotated[int, PlainValidator(_size)] = 32 * 2**20
    timeout: Duration = 10
    longest_back_off: Duration = 30
    silent_after: Duration = 600
    rest: bool = True
    rest_interval: Duration = 60

    @model_validator(mode="after")
    def _check_key_pairs(self) -> Self:
        if (self.user is None) != (self.password_file is None):
            raise ValueError("user and password_file go together")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        return self


class PositionConfig(Section):
    sql: SecretStr | None = None
    query: str | None = None
    file: Path | None = None
    field: Name | None = None
    grace: Duration = 10

    @model_validator(mode="after")
    def _check_one_source(self) -> Self:
        given = {key for key in ("sql", "query", "file", "field") if getattr(self, key)}
        if given not in ({"sql", "query"}, {"file"}, {"file", "field"}):
            raise ValueError("needs either sql and query, or file (with field, if that is JSON)")
        return self
