"""The sections of the configuration file, with their keys and defaults."""

import re
from collections.abc import Sequence
from datetime import UTC
from itertools import combinations
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Protocol, Self, TypeVar
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    SecretStr,
    model_validator,
)

from exporter.config.brakes import BrakeConfig
from exporter.config.datastreams import PositionConfig, SocketConfig, SocketUrl
from exporter.config.debezium import DebeziumConfig, RegistryProperties
from exporter.config.document import read, validate
from exporter.config.jobs import DataWorks, FullLoadConfig, JobConfig, WatermarkConfig, check_jobs
from exporter.config.kafka import KafkaProperties
from exporter.config.labels import Labels
from exporter.config.repair import RepairConfig, VaultConfig
from exporter.config.secrets import SecretFile
from exporter.config.state import StateLocation
from exporter.config.times import Zone
from exporter.config.values import (
    Address,
    AnyCase,
    Duration,
    DurationOrZero,
    ExternalUrl,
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
DISCOVERED_POLL_INTERVAL = 15
DEFAULT_GRACE = 10.0

Scope = Literal["stop", "report", "operate"]
Isolation = Literal["read_committed", "read_uncommitted"]
OffsetReset = Annotated[Literal["earliest", "latest"], AnyCase]

_KAFKA_ONLY_STREAM_KEYS = {"topic", "sender", "isolation", "late_after", "vault", "repair"}
_KAFKA_ONLY_RECEIVER_KEYS = {
    "group": "Data Streams has no groups",
    "checkpoint": "say under position where the receiver keeps its pos",
    "checks_order": "its records name no predecessor",
    "idempotent": "no gap can be proved on a data stream",
    "auto_offset_reset": "Data Streams has no groups",
    "stop_on_gap": "no gap can be proved on a data stream",
}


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


class TokenConfig(Section):
    name: Name
    file: SecretFile
    may: list[Annotated[Scope, AnyCase]] = Field(min_length=1)


class DatabaseConfig(Section):
    sql: SecretStr
    query: str | None = None


class CheckpointConfig(DatabaseConfig):
    grace: Duration = DEFAULT_GRACE


class SenderConfig(DatabaseConfig):
    origin: Name | None = None
    progress_query: str | None = None
    stall_after: Duration | None = 300  # None: its progress is not read.
    grace: Duration = DEFAULT_GRACE


class HeadersConfig(Section):
    origin: Name = "tlsync-origin"
    revision: Name = "tlsync-revision"
    previous: Name = "tlsync-previous"
    time: Name = "tlsync-time"
    consecutive: bool = False


class GoldenGateFields(Section):
    qual_table: Name = "qual_table"
    op_type: Name = "op_type"
    op_ts: Name = "op_ts"
    pos: Name = "pos"
    before: Name = "before"
    after: Name = "after"
    columns: Name = "columns"

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        names = list(self.model_dump().values())
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"the name {twice[0]!r} is used twice")
        if any(set(name) & set('"\\') for name in names):
            raise ValueError("a name cannot hold a quote or a backslash")
        return self


class GoldenGateConfig(Section):
    fields: GoldenGateFields = GoldenGateFields()
    zone: Zone = UTC
    whole_inserts: bool = True


class ReceiverConfig(Section):
    discovered: ClassVar[bool] = False

    name: Name
    group: Name = DEFAULT_GROUP
    max_age: Duration = 300
    max_depth: int | None = Field(default=None, ge=1)
    stall_after: Duration = 120
    checks_order: bool | None = None
    idempotent: bool = False
    auto_offset_reset: OffsetReset = "latest"
    dead_letter_topic: TopicName | None = None
    checkpoint: CheckpointConfig | None = None
    position: PositionConfig | None = None
    full_load: FullLoadConfig | None = None
    stop_on_gap: bool = False
    brakes: list[BrakeConfig] = Field(default=[])
    quiet: bool = False

    @model_validator(mode="after")
    def _skips_or_applies(self) -> Self:
        if self.idempotent and self.checks_order:
            raise ValueError(
                "idempotent cannot be used with checks_order: a receiver that checks order skips"
                " the copies that an idempotent one applies"
            )
        return self

    @property
    def brakes_by_id(self) -> dict[str, BrakeConfig]:
        found: dict[str, BrakeConfig] = {}
        for brake in self.brakes:
            equal = sum(each.id == brake.id for each in found.values())
            found[f"{brake.id} {equal + 1}" if equal else brake.id] = brake
        return found

    @property
    def brake_names(self) -> dict[str, str]:
        """By id: "http" for the first of that kind, then "http-2" and so on."""
        names, kinds = {}, []
        for id, brake in self.brakes_by_id.items():
            kinds.append(brake.kind)
            number = kinds.count(brake.kind)
            names[id] = brake.kind if number == 1 else f"{brake.kind}-{number}"
        return names


class StreamConfig(Section):
    discovered: ClassVar[bool] = False
    read_all: ClassVar[bool] = False

    name: Name
    topic: TopicName = DEFAULT_TOPIC
    url: SocketUrl | None = None
    socket: SocketConfig = SocketConfig()
    format: Annotated[FormatName, AnyCase] = "tlsync"
    kafka: KafkaProperties = Field(default={}, repr=False)
    labels: Labels = Field(default={})
    isolation: Annotated[Isolation, AnyCase] | None = None
    late_after: DurationOrZero | None = None
    headers: HeadersConfig = HeadersConfig()
    goldengate: GoldenGateConfig = GoldenGateConfig()
    debezium: DebeziumConfig = DebeziumConfig()
    schema_registry: RegistryProperties | None = Field(default=None, repr=False)
    count_operations: bool = True
    journal_limit: int = Field(default=50_000_000, ge=10_000)
    sender: SenderConfig | None = None
    watermark: WatermarkConfig = WatermarkConfig()
    vault: VaultConfig | None = None
    repair: RepairConfig = RepairConfig()
    receivers: Annotated[list[ReceiverConfig], Distinct] = Field(default=[])

    @model_validator(mode="before")
    @classmethod
    def _default_format(cls, data: object) -> object:
        """A stream with a `url` is a GoldenGate data stream, so it need not name its format."""
        if isinstance(data, dict) and data.get("url"):
            return {"format": "goldengate"} | data
        return data

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        _check_source(self)
        return self

    @model_validator(mode="after")
    def _fits_its_format(self) -> Self:
        keys = {"debezium", "schema_registry"} & self.model_fields_set
        if keys and self.format != "debezium":
            raise ValueError(f"{min(keys)} needs format: debezium")
        if self.debezium.transaction_topic == self.topic:
            raise ValueError("transaction_topic is the stream's own topic")
        return self


def _check_source(stream: StreamConfig) -> None:
    """Raises ValueError if the stream mixes keys for Kafka with keys for Data Streams."""
    if stream.url is None:
        if "socket" in stream.model_fields_set or any(r.position for r in stream.receivers):
            raise ValueError("socket and position need url: they are for GoldenGate Data Streams")
        return
    if keys := _KAFKA_ONLY_STREAM_KEYS & stream.model_fields_set:
        raise ValueError(f"{min(keys)} cannot be used with url")
    if stream.format != "goldengate":
        raise ValueError("with url, the format is goldengate")
    parts, socket = urlsplit(stream.url.get_secret_value()), stream.socket
    if parts.username is not None and socket.user:
        raise ValueError("give the user either in url or under socket")
    if parts.scheme == "ws" and (socket.ca_file or socket.cert_file):
        raise ValueError("ca_file and cert_file need a url that begins with wss://")
    for receiver in stream.receivers:
        for key, reason in _KAFKA_ONLY_RECEIVER_KEYS.items():
            if key in receiver.model_fields_set:
                raise ValueError(f"{key} of {receiver.name!r} cannot be used with url: {reason}")
        if any(brake.kafka_acl for brake in receiver.brakes):
            reason = "the receiver does not read from Kafka"
            raise ValueError(f"kafka_acl of {receiver.name!r} cannot be used with url: {reason}")


def _pattern(value: object) -> re.Pattern[str]:
    if not isinstance(value, str):
        raise ValueError("must be a regular expression")
    try:
        return re.compile(value.strip())
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"is not a regular expression ({error}); for all, write .*") from None


Patterns = Annotated[
    list[Annotated[re.Pattern[str], PlainValidator(_pattern)]],
    BeforeValidator(lambda value: value if isinstance(value, list) else [value]),
]


class DiscoveryRule(Section):
    """Selects topics and consumer groups to watch without listing them under `streams`."""

    topics: Patterns
    exclude_topics: Patterns = Field(default=[])
    groups: Patterns = Field(default=[re.compile(".*")])
    exclude_groups: Patterns = Field(default=[])
    prefix: str = Field(default="", max_length=64, pattern=r"^[\w.:/-]*$")
    format: Annotated[FormatName, AnyCase] = "raw"
    kafka: KafkaProperties = Field(default={}, repr=False)
    labels: Labels = Field(default={})
    interval: Annotated[Duration, Field(ge=0.2)] = 30
    quiet: bool = True
    max_age: Duration = 300
    max_depth: int | None = Field(default=None, ge=1)
    stall_after: Duration = 120
    auto_offset_reset: OffsetReset = "latest"

    def wants_topic(self, name: str) -> bool:
        """An internal topic is matched only by a pattern that begins with __ too."""
        patterns = self.topics
        if name.startswith("__"):
            patterns = [p for p in patterns if p.pattern.removeprefix("^").startswith("__")]
        return _matches(name, patterns, self.exclude_topics)

    def wants_group(self, name: str) -> bool:
        return bool(name) and _matches(name, self.groups, self.exclude_groups)


def _matches(name: str, wanted: list[re.Pattern[str]], excluded: list[re.Pattern[str]]) -> bool:
    return any(p.fullmatch(name) for p in wanted) and not any(p.fullmatch(name) for p in excluded)


class DoctorConfig(Section):
    outage: Duration = 86400  # How long a receiver must be able to stay down without losing data.
    interval: Annotated[Duration, Field(ge=1)] = 60


class MetricsConfig(Section):
    sum_partitions: bool = False
    kafka_exporter: bool = False


class Config(Section):
    listen: Listen = DEFAULT_LISTEN
    web_config: Path | None = None
    state: StateLocation = Path("tlsync.db")
    advertise: Listen | None = None  # Where the other replicas reach this one.
    external_url: ExternalUrl | None = None  # Where people reach it.
    tokens: Annotated[list[TokenConfig], Distinct] = Field(default=[])
    poll_interval: Annotated[Duration, Field(ge=0.05)] = 1
    stale_after: Duration = 30
    kafka: KafkaProperties = Field(default={}, repr=False)
    labels: Labels = Field(default={})
    metrics: MetricsConfig = MetricsConfig()
    doctor: DoctorConfig = DoctorConfig()
    streams: Annotated[list[StreamConfig], Distinct] = Field(default=[])
    discover: list[DiscoveryRule] = Field(default=[])
    jobs: Annotated[list[JobConfig], Distinct] = Field(default=[])
    dataworks: DataWorks | None = None

    @model_validator(mode="after")
    def _has_streams_or_rules(self) -> Self:
        if not self.streams and not self.discover:
            raise ValueError("streams: is required, unless discover is given")
        return self

    @model_validator(mode="after")
    def _check_jobs(self) -> Self:
        receivers = {each.name: [r.name for r in each.receivers] for each in self.streams}
        check_jobs(self.jobs, receivers, self.dataworks)
        return self

    @model_validator(mode="after")
    def _labelled_clusters_have_prefixes(self) -> Self:
        """Labels keep series apart, but state and commands go by a stream's name."""
        for (first, one), (second, other) in combinations(enumerate(self.discover), 2):
            is_same_cluster = self.bootstrap_for(one) == self.bootstrap_for(other)
            if one.labels != other.labels and one.prefix == other.prefix and not is_same_cluster:
                raise ValueError(
                    f"discover[{second}]: needs a prefix of its own: it is for another cluster than"
                    f" discover[{first}], and two topics of one name would be one stream"
                )
        return self

    @property
    def stops_without_resume(self) -> list[str]:
        """What can stop a receiver, if no token in the file may resume it."""
        if any("operate" in token.may for token in self.tokens):
            return []
        stoppers = [f"the token {token.name}" for token in self.tokens if "stop" in token.may]
        if any(receiver.stop_on_gap for stream in self.streams for receiver in stream.receivers):
            stoppers.append("stop_on_gap")
        if any(stream.repair.automatic for stream in self.streams):
            stoppers.append("an automatic repair that fails")
        return stoppers

    def intervals_of(self, stream: StreamConfig) -> tuple[float, float]:
        """Its poll_interval and stale_after. By default, a discovered stream's are longer."""
        if not stream.discovered or "poll_interval" in self.model_fields_set:
            return self.poll_interval, self.stale_after
        is_set = "stale_after" in self.model_fields_set
        stale_after = self.stale_after if is_set else 4 * DISCOVERED_POLL_INTERVAL
        return min(DISCOVERED_POLL_INTERVAL, stale_after / 4), stale_after

    def kafka_for(self, stream: StreamConfig | DiscoveryRule) -> dict[str, str]:
        return {"bootstrap.servers": DEFAULT_BOOTSTRAP} | self.kafka | stream.kafka

    def bootstrap_for(self, stream: StreamConfig | DiscoveryRule) -> str:
        return self.kafka_for(stream)["bootstrap.servers"]

    def isolation_for(self, stream: StreamConfig) -> str:
        level = self.kafka_for(stream).get("isolation.level", "read_committed")
        return stream.isolation or level.lower()


def load(path: Path) -> Config:
    """Read and validate a configuration file. Raises ConfigError."""
    return validate(read(path), Config)
