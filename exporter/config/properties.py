"""A file of librdkafka properties, as kcat reads it."""

from pathlib import Path

from exporter.config.document import MOST_BYTES, ConfigError


def read_properties(path: Path) -> dict[str, str]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except UnicodeError:
        raise ConfigError(f"{path}: is not UTF-8: save it as UTF-8") from None
    if len(text) > MOST_BYTES:
        raise ConfigError(f"{path}: is larger than {MOST_BYTES:,} characters")
    properties = {}
    for number, line in enumerate(text.split("\n"), 1):
        key, equals, value = (part.strip() for part in line.partition("="))
        if key.startswith(("#", "!")) or not line.strip():
            continue
        if not equals or not key.isprintable():
            raise ConfigError(f"{path}:{number}: must be key=value, in UTF-8")
        properties[key.lower()] = value
    return properties
