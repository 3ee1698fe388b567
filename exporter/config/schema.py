"""Every key of the configuration, with its default."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Protocol, Self, TypeVar

from pydantic import AfterValidator, Field, SecretStr, model_validator

from exporter.config.brakes import Brake
from exporter.config.datastreams import Position, Socket, SocketUrl, check_source, with_format
from exporter.config.discovery import Rule
from exporter.config.doctor import Doctor
from exporter.config.formats import GoldenGate
from exporter.config.jobs import DataWorks, FullLoad, Job, Watermark, check_jobs
from exporter.config.kafka import KafkaProperties
from exporter.config.secrets import read_secret
from exporter.config.values import (
    Address,
    AnyCase,
    Duration,
    FormatName,
    Listen,
    Name,
    Section,
    TopicName,
)

DEFAULT_LISTEN = Address("127.0.0.1", 19638)
DEFAULT_BOOTSTRAP = "localhost:9092"
DEFAULT_TOPIC = "DATA_CHANGE"
DEFAULT_GROUP = "kb-consumer-group-1"
DEFAULT_GRACE = 10.0

Scope = Literal["stop", "report", "operate"]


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
    discovered: ClassVar[bool] = False

    name: Name
    group: Name = DEFAULT_GROUP
    max_age: Duration = 300
    stall_after: Duration = 120
    checks_order: bool | None = None
    dead_letter_topic: TopicName | None = None
    checkpoint: Checkpoint | None = None
    position: Position | None = None
    full_load: FullLoad | None = None
    stop_on_gap: bool = False
    brakes: list[Brake] = Field(default=[])
    quiet: bool = False

    @property
    def named_brakes(self) -> dict[str, Brake]:
        """The first of a kind is named after it, and the next are numbered."""
        named: dict[str, Brake] = {}
        for brake in self.brakes:
            number = sum(each.kind == brake.kind for each in named.values()) + 1
            named[brake.kind if number == 1 else f"{brake.kind}-{number}"] = brake
        return named


class Stream(Section):
    discovered: ClassVar[bool] = False
    read_all: ClassVar[bool] = False

    name: Name
    topic: TopicName = DEFAULT_TOPIC
    url: SocketUrl | None = None
    socket: Socket = Socket()
    format: Annotated[FormatName, AnyCase] = "tlsync"
    kafka: KafkaProperties = Field(default={}, repr=False)
    headers: Headers = Headers()
    goldengate: GoldenGate = GoldenGate()
    count_operations: bool = True
    journal_limit: int = Field(default=50_000_000, ge=10_000)
    sender: Sender | None = None
    watermark: Watermark = Watermark()
    receivers: Annotated[list[Receiver], Distinct] = Field(default=[])

    @model_validator(mode="before")
    @classmethod
    def _with_format(cls, data: object) -> object:
        return with_format(data)

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        check_source(self)
        return self


class Metrics(Section):
    sum_partitions: bool = False
    kafka_exporter: bool = False


class Config(Section):
    listen: Listen = DEFAULT_LISTEN
    web_config: Path | None = None
    state: Path = Path("tlsync.db")
    tokens: Annotated[list[Token], Distinct] = Field(default=[])
    poll_interval: Annotated[Duration, Field(ge=0.05)] = 1
    stale_after: Duration = 30
    kafka: KafkaProperties = Field(default={}, repr=False)
    metrics: Metrics = Metrics()
    doctor: Doctor = Doctor()
    streams: Annotated[list[Stream], Distinct] = Field(default=[])
    discover: list[Rule] = Field(default=[])
    jobs: Annotated[list[Job], Distinct] = Field(default=[])
    dataworks: DataWorks | None = None

    @model_validator(mode="after")
    def _watches_something(self) -> Self:
        if not self.streams and not self.discover:
            raise ValueError("streams: is required, unless discover is given")
        return self

    @model_validator(mode="after")
    def _jobs_fit(self) -> Self:
        receivers = {each.name: [r.name for r in each.receivers] for each in self.streams}
        check_jobs(self.jobs, receivers, self.dataworks)
        return self

    def kafka_for(self, stream: Stream | Rule) -> dict[str, str]:
        return {"bootstrap.servers": DEFAULT_BOOTSTRAP} | self.kafka | stream.kafka
