"""The keys of each kind of brake."""

import re
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from exporter.config.kafka import KafkaProperties
from exporter.config.values import AnyCase, Duration, Name, Section, is_url


def _url(value: SecretStr) -> SecretStr:
    text = value.get_secret_value().strip()
    if not is_url(text) or not text.isascii() or len(text.split()) > 1:
        raise ValueError("must be an http:// or https:// URL, with spaces and the like encoded")
    return SecretStr(text)


def _header(value: SecretStr) -> SecretStr:
    text = value.get_secret_value().strip()
    if not (text.isascii() and text.isprintable()):
        raise ValueError("must be one line of ASCII text")
    return SecretStr(text)


def _principal(value: str) -> str:
    kind, _, name = value.partition(":")
    if not kind or name.strip() in ("", "*"):
        raise ValueError("must name one principal, such as User:crm")
    return f"{'User' if kind.strip().lower() == 'user' else kind}:{name.strip()}"


def _workload(value: str) -> str:
    if not re.fullmatch(r"(deployment|statefulset)/[a-z0-9][a-z0-9.-]{0,252}", value):
        raise ValueError("must be deployment/NAME or statefulset/NAME")
    return value


def _namespace(value: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9-]{0,62}", value):
        raise ValueError("must be the name of a namespace: letters, digits and '-'")
    return value


def _arguments(value: object) -> object:
    if isinstance(value, str):
        raise ValueError("must be a list of arguments, as no shell runs it: [systemctl, stop, crm]")
    return value


Url = Annotated[SecretStr, AfterValidator(_url)]
Principal = Annotated[Name, AfterValidator(_principal)]
Arguments = Annotated[list[str], BeforeValidator(_arguments), Field(min_length=1, repr=False)]
Headers = dict[Name, Annotated[SecretStr, AfterValidator(_header)]]
Method = Annotated[
    Literal["GET", "POST", "PUT", "PATCH", "DELETE"], BeforeValidator(lambda v: str(v).upper())
]


class CommandConfig(Section):
    stop: Arguments
    resume: Arguments
    timeout: Duration = 30

    @property
    def target(self) -> object:
        return self.stop


class RequestConfig(Section):
    url: Url
    method: Method = "PUT"
    body: SecretStr | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_url(cls, value: object) -> object:
        return {"url": value} if isinstance(value, str) else value


class HttpConfig(Section):
    stop: RequestConfig
    resume: RequestConfig
    headers: Headers = Field(default={})
    ca_file: Path | None = None
    timeout: Duration = 10

    @property
    def target(self) -> object:
        url, body = self.stop.url, self.stop.body
        return self.stop.method, url.get_secret_value(), body and body.get_secret_value()


class KafkaAclConfig(Section):
    principal: Principal
    kafka: KafkaProperties = Field(repr=False)
    own_principals: list[Principal] = Field(default=[])

    @property
    def target(self) -> object:
        return self.principal


class KubernetesConfig(Section):
    workload: Annotated[str, AnyCase, AfterValidator(_workload)]
    namespace: Annotated[str, AnyCase, AfterValidator(_namespace)] | None = None
    # The size to resume with. Permission to scale a workload does not allow storing its old size.
    replicas: int = Field(default=1, ge=1)
    service_account: Path = Path("/var/run/secrets/kubernetes.io/serviceaccount")
    timeout: Duration = 10

    @property
    def target(self) -> object:
        return self.namespace, self.workload


class BrakeConfig(Section):
    command: CommandConfig | None = None
    http: HttpConfig | None = None
    kafka_acl: KafkaAclConfig | None = None
    kubernetes: KubernetesConfig | None = None

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if len(self.model_fields_set) != 1:
            raise ValueError(f"must have exactly one of {', '.join(BrakeConfig.model_fields)}")
        return self

    @property
    def kind(self) -> str:
        return next(iter(self.model_fields_set))

    @property
    def id(self) -> str:
        """Its kind and what it stops, which outlast a new place in the list or a new timeout."""
        target = repr(getattr(self, self.kind).target).encode()
        return f"{self.kind} {sha256(target).hexdigest()[:8]}"
