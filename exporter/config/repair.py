"""The keys of a stream's vault, and of its repairs."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, SecretStr, model_validator

from exporter.config.brakes import Arguments, Headers, Method, RequestConfig
from exporter.config.kafka import KafkaProperties
from exporter.config.secrets import read_secret
from exporter.config.values import Duration, DurationOrZero, Section, Size

MIN_KEY_CHARACTERS = 32
MIN_VAULT_BYTES = 64 << 10


def _key_file(path: Path) -> Path:
    hint = "Make one with: openssl rand -base64 32"
    try:
        key = read_secret(path)
    except ValueError as error:
        raise ValueError(f"{error}. {hint}") from None
    if len(key) < MIN_KEY_CHARACTERS:
        raise ValueError(f"must hold at least {MIN_KEY_CHARACTERS} random characters. {hint}")
    return path


def _not_tiny(size: int) -> int:
    if size < MIN_VAULT_BYTES:
        raise ValueError("must be at least 64KiB: give it a unit, as in 10GiB")
    return size


class VaultConfig(Section):
    max_bytes: Annotated[Size, AfterValidator(_not_tiny)]
    keep: DurationOrZero = 3600
    key_file: Annotated[Path, AfterValidator(_key_file)] | None = None
    folder: Path | None = None  # None: beside the state file.


class HookRequestConfig(RequestConfig):
    method: Method = "POST"


class HookConfig(Section):
    command: Arguments = Field(default=[])
    http: HookRequestConfig | None = None
    sql: SecretStr | None = None
    outbox: bool = False
    headers: Headers = Field(default={})
    ca_file: Path | None = None
    timeout: Duration = 60

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if [self.command or None, self.http, self.sql, self.outbox or None].count(None) != 3:
            raise ValueError("must have exactly one of command, http, sql, outbox")
        if (self.headers or self.ca_file) and not self.http:
            raise ValueError("headers and ca_file need http")
        if self.http and self.http.body:
            raise ValueError("http cannot have a body: the sidecar sends the origin and revision")
        return self


class RepairConfig(Section):
    automatic: bool = False
    delete_records: bool = False
    kafka: KafkaProperties = Field(default={}, repr=False)
    resend: HookConfig | None = None
    pause: HookConfig | None = None
    unpause: HookConfig | None = None

    @model_validator(mode="after")
    def _unpauses_what_it_pauses(self) -> Self:
        if (self.pause is None) != (self.unpause is None):
            raise ValueError("pause and unpause must be given together")
        if any(hook and hook.outbox for hook in (self.pause, self.unpause)):
            raise ValueError("outbox is only for resend: a relay need not be paused")
        return self

    @property
    def hooks(self) -> dict[str, HookConfig]:
        """By key. TopLogic must be paused to be told to resend, so its SQL does all three."""
        default = self.resend if self.resend and self.resend.sql else None
        found = {"pause": self.pause or default, "unpause": self.unpause or default}
        return {key: hook for key, hook in (found | {"resend": self.resend}).items() if hook}
