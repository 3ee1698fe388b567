"""The value types of the configuration, and the base class of its sections."""

import re
from typing import Annotated, Literal, NamedTuple
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, PlainValidator

_SECONDS = {"y": 31536000, "w": 604800, "d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_PART = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?) *(ms|[ywdhms]) *")
MAX_DURATION = 10 * _SECONDS["y"]

FormatName = Literal["tlsync", "headers", "goldengate", "dataworks", "debezium", "canal", "raw"]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)


def parse_duration(value: object) -> float:
    text = str(value).strip()
    if "M" in text.replace("MS", ""):
        raise ValueError("M could be minutes or months: write m for minutes")
    text = text.lower()
    if not re.fullmatch(f"(?:{_PART.pattern})+", text):
        raise ValueError("must be a duration with a unit, such as 500ms, 30s, 5m, 1h30m or 2d")
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in _PART.findall(text))
    if not 0 < seconds <= MAX_DURATION:
        raise ValueError("must be longer than zero and no longer than ten years")
    return seconds


def _duration_or_zero(value: object) -> float:
    return 0 if re.fullmatch(r"0+ *(ms|[smh])?", str(value).strip()) else parse_duration(value)


def parse_size(value: object) -> int:
    match = re.fullmatch(
        r"([0-9]{1,15}(?:\.[0-9]{1,9})?) *(?:([kmgt])(i?))?b?", str(value).strip().lower()
    )
    if match is None:
        raise ValueError("must be a size, such as 500MB or 10GiB")
    power = " kmgt".index(match[2] or " ")
    return int(float(match[1]) * (1024 if match[3] else 1000) ** power)


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def parse_address(value: object) -> Address:
    match = re.fullmatch(r"(?:\[([0-9a-fA-F:.]+)\]|([\w.-]*)):([0-9]{1,5})", str(value).strip())
    if match is None or int(match[3]) > 65535:
        raise ValueError("must be HOST:PORT, such as 127.0.0.1:19638, or :19638 for every address")
    return Address(match[1] or match[2] or "0.0.0.0", int(match[3]))


def is_url(text: str, schemes: tuple[str, ...] = ("http", "https")) -> bool:
    """Whether it has one of these schemes, a host, and no port that cannot be."""
    try:
        parts = urlsplit(text)
        return parts.scheme in schemes and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def parse_external_url(value: object) -> str:
    """It is pasted into links and commands, so it has no login, query or special character."""
    pattern = r"(https?)://((?:[\w.-]+|\[[0-9a-f:.]+\])(?::[0-9]{1,5})?(?:/[\w.~%-]+)*)/*"
    match = re.fullmatch(pattern, str(value).strip(), re.ASCII | re.IGNORECASE)
    if match is None:
        raise ValueError(
            "must be a URL with no login or query, such as https://ops.example.com/tlsync"
        )
    return f"{match[1].lower()}://{match[2]}"


def _name(value: str) -> str:
    value = value.strip()
    if not 0 < len(value) <= 255 or not value.isprintable():
        raise ValueError("must be 1 to 255 printable characters")
    return value


def _topic(value: str) -> str:
    if not re.fullmatch(r"[a-zA-Z0-9._-]{1,249}", value := value.strip()):
        raise ValueError("must be a Kafka topic name: letters, digits, '.', '_' and '-'")
    return value


def _lowercase(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


Duration = Annotated[float, PlainValidator(parse_duration)]
DurationOrZero = Annotated[float, PlainValidator(_duration_or_zero)]
Size = Annotated[int, PlainValidator(parse_size)]
Listen = Annotated[Address, PlainValidator(parse_address)]
ExternalUrl = Annotated[str, PlainValidator(parse_external_url)]
Name = Annotated[str, AfterValidator(_name)]
TopicName = Annotated[str, AfterValidator(_topic)]
AnyCase = BeforeValidator(_lowercase)
