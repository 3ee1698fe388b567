"""What the sender and the outbox accept of a producer's settings, and of a record."""

from collections.abc import Iterable, Mapping
from typing import Any

from tlsync.headers import REPLACES, HeadersFormat

Header = tuple[str, bytes | str | None]
Headers = Mapping[str, bytes | str | None] | Iterable[Header]

NAMES = HeadersFormat()
_RESERVED = {NAMES.origin, NAMES.revision, NAMES.previous, NAMES.time, REPLACES}
_TRUE = {"true", "t", "1"}
_ALIASES = {
    "max.in.flight.requests.per.connection": "max.in.flight",
    "message.send.max.retries": "retries",
    "request.required.acks": "acks",
}


def settings_of(config: Mapping[str, Any]) -> dict[str, str]:
    """Under one name each, and in lower case."""
    flat = {**config.get("default.topic.config", {}), **config}
    return {_ALIASES.get(name, name): str(value).strip().lower() for name, value in flat.items()}


def check_settings(settings: Mapping[str, str]) -> None:
    """Raises ValueError for a producer that would break a chain with nothing lost."""
    if "transactional.id" in settings:
        raise ValueError("transactional.id cannot be used: an aborted transaction would be a gap")
    if settings.get("delivery.report.only.error") in _TRUE:
        raise ValueError("delivery.report.only.error hides the acknowledgements: remove it")
    is_idempotent = settings.get("enable.idempotence") in _TRUE
    keeps_order = settings.get("max.in.flight") == "1" or settings.get("retries") == "0"
    if not (is_idempotent or keeps_order) or settings.get("queuing.strategy") == "lifo":
        raise ValueError(
            "this producer could reorder records when it retries: set enable.idempotence to true,"
            " or with acks=1, max.in.flight to 1"
        )


def own_headers(headers: Headers) -> list[Header]:
    """Raises ValueError if one has the name of a link's header."""
    pairs = list(headers.items() if isinstance(headers, Mapping) else headers)
    for name, _ in pairs:
        if name in _RESERVED:
            raise ValueError(
                f"the header {name} is written by tlsync. To pass on a record that you have"
                " consumed, leave out its tlsync- headers"
            )
    return pairs


def as_bytes(data: object, what: str) -> bytes | None:
    if data is None or isinstance(data, bytes):
        return data
    if isinstance(data, str):
        return data.encode()
    raise TypeError(f"the {what} must be bytes, str or None, and not {type(data).__name__}")
