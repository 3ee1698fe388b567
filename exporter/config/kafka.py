"""librdkafka properties, from the configuration or from a properties file."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

from exporter.config.document import MAX_BYTES, ConfigError

# Any other value would make the sidecar write to Kafka or skip records unnoticed.
FIXED = {
    "enable.auto.commit": ("false", "the sidecar never commits"),
    "auto.commit.enable": ("false", "the sidecar never commits"),
    "allow.auto.create.topics": ("false", "the sidecar never creates a topic"),
    "auto.offset.reset": ("error", "a lost position must be noticed, not skipped"),
    "enable.partition.eof": ("true", "the sidecar must know where a partition ends"),
}


def _check_fixed(properties: dict[str, str]) -> dict[str, str]:
    for key, value in properties.items():
        required, reason = FIXED.get(key.removeprefix("topic."), (None, ""))
        if required and value.strip().lower() != required:
            raise ValueError(f"{key} cannot be changed: {reason}")
    if "group.id" in properties:
        raise ValueError("group.id cannot be set: give each receiver's group under receivers")
    return properties


KafkaProperties = Annotated[dict[str, str], AfterValidator(_check_fixed)]


def read_properties(path: Path) -> dict[str, str]:
    """Read a file of key=value lines, as kcat does. Raises ConfigError."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except UnicodeError:
        raise ConfigError(f"{path}: is not UTF-8: save it as UTF-8") from None
    if len(text) > MAX_BYTES:
        raise ConfigError(f"{path}: is larger than {MAX_BYTES:,} characters")
    properties = {}
    for number, line in enumerate(text.split("\n"), 1):
        key, equals, value = (part.strip() for part in line.partition("="))
        if key.startswith(("#", "!")) or not line.strip():
            continue
        if not equals or not key.isprintable():
            raise ConfigError(f"{path}:{number}: must be key=value, in UTF-8")
        properties[key.lower()] = value
    return properties
