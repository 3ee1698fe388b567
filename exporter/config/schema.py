"""Every key of the configuration, with its default."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, Protocol, TypeVar

from pydantic import AfterValidator, Field, SecretStr

from exporter.config.brakes import Brake
from exporter.config.kafka import KafkaProperties
from exporter.config.secrets import read_secret
from exporter.config.values import Address, AnyCase, Duration, Listen, Name, Section, TopicName

DEFAULT_LISTEN = Address("127.0.0.1", 19638)
DEFAULT_BOOTSTRAP = "localhost:9092"
DEFAULT_TOPIC = "DATA_CHANGE"
DEFAULT_GROUP = "kb-consumer-group-1"
DEFAULT_GRACE = 10.0

Scope = Literal["stop", "report", "operate"]
FormatName = Literal["tlsync", "headers", "raw"]


class _Named(Protocol):
    @property
    def name(self) -> str: ...


_Items = TypeVar("_Items", bound=Sequence[_Named])


def _distinct(items: _Items) -> _Items:
    seen = set()
    for item in items:
        if item.name in seen:
            raise ValueError(f"the name {item.name!r} is used twice")
        seen.add(item.name)
    return items


Distinct = AfterValidator(_distinct)


def _holds_secret(path: Path) -> Path:
    read_secret(path)
    return path


SecretFile = Annotated[Path, AfterValidator(_holds_secret)]


class Token(Section):
    name: Name
    file: SecretFile
    may: list[Annotated[Scope, AnyCase]] = Field(min_length=1)


class Database(Section):
    sql: SecretStr
    query: str | None = None


class Checkpoint(Database):
    grace: Duration = DEFAULT_GRACE


class Sender(Database):
    origin: Name | None = None


class Headers(Section):
    origin: Name = "tlsync-origin"
    revision: Name = "tlsync-revision"
    previous: Name = "tlsync-previous"
    consecutive: bool = False


class Receiver(Section):
    name: Name
    group: Name = DEFAULT_GROUP
    max_age: Duration = 300
    stall_after: Duration = 120
    checks_order: bool | None = None
    dead_letter_topic: TopicName | None = None
    checkpoint: Checkpoint | None = None
    stop_on_gap: bool = False
    brakes: list[Brake] = Field(default=[])


class Stream(Section):
    name: Name
    topic: TopicName = DEFAULT_TOPIC
    format: Annotated[FormatName, AnyCase] = "tlsync"
    kafka: KafkaProperties = Field(default={}, repr=False)
    headers: Headers = Headers()
    count_operations: bool = True
    journal_limit: int = Field(default=50_000_000, ge=10_000)
    sender: Sender | None = None
    receivers: Annotated[list[Receiver], Distinct] = Field(default=[])


class Config(Section):
    listen: Listen = DEFAULT_LISTEN
    web_config: Path | None = None
    state: Path = Path("tlsync.db")
    tokens: Annotated[list[Token], Distinct] = Field(default=[])
    poll_interval: Annotated[Duration, Field(ge=0.05)] = 1
    stale_after: Duration = 30
    kafka: KafkaProperties = Field(default={}, repr=False)
    streams: Annotated[list[Stream], Field(min_length=1), Distinct]

    def kafka_for(self, stream: Stream) -> dict[str, str]:
        return {"bootstrap.servers": DEFAULT_BOOTSTRAP} | self.kafka | stream.kafka
