"""A dead-letter topic, counted by each record's original topic and exception class."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import compress

from exporter.formats.base import DecodedBatch, Format, Message, headers_of, undecoded_records
from tlsync import Unreadable

UNKNOWN = "unknown"

# Kafka Connect's; Spring's for a dead-letter topic, and for retry topics; Spring Cloud Stream's.
_TOPIC_HEADERS = (
    "__connect.errors.topic",
    "kafka_dlt-original-topic",
    "kafka_original-topic",
    "x-original-topic",
)
_ERROR_HEADERS = (
    "__connect.errors.exception.class.name",
    *(
        f"{prefix}{name}-fqcn"
        for name in ("exception-cause", "exception", "key-exception")
        for prefix in ("kafka_dlt-", "kafka_")
    ),
    "x-exception-fqcn",
)
_GROUP_HEADER = "kafka_dlt-original-consumer-group"
_CONNECTOR_HEADER, _CONNECT_GROUP = "__connect.errors.connector.name", b"connect-"
# Only what looks like a topic or class name becomes a label: other text may be row data.
_NAME = re.compile(rb"[\w.$-]{1,249}")

Headers = list[tuple[str, bytes | None]]


class DeadLetterFormat(Format):
    """A letter that names another group is no change, so that it is not counted."""

    decodes_records = False

    def __init__(self, group: str) -> None:
        self._group = group.encode()

    def read(self, messages: Sequence[Message]) -> DecodedBatch:
        records, headers = undecoded_records(messages), list(map(_readable_headers, messages))
        records.are_changes = list(map(self._is_own, headers))
        counts = Counter(map(_labels, compress(headers, records.are_changes)))
        return DecodedBatch(records, {labels: (count, 0) for labels, count in counts.items()}, [])

    def _is_own(self, headers: Headers) -> bool:
        """A letter that names no group may be anyone's."""
        groups = [value for name, value in headers if name == _GROUP_HEADER and value]
        # A connector whose group has another name than the default cannot be told from others.
        if self._group.startswith(_CONNECT_GROUP):
            groups += [_CONNECT_GROUP + v for name, v in headers if name == _CONNECTOR_HEADER and v]
        return not groups or self._group in groups


def _readable_headers(message: Message) -> Headers:
    try:
        return headers_of(message)
    except Unreadable:
        return []


def _labels(headers: Headers) -> tuple[str, str]:
    # Spring repeats its headers on each republish: the first topic is the original one,
    # and the last exception is the one that sent the record here.
    return _label(dict(reversed(headers)), _TOPIC_HEADERS), _label(dict(headers), _ERROR_HEADERS)


def _label(headers: dict[str, bytes | None], names: tuple[str, ...]) -> str:
    values = (headers.get(name) or b"" for name in names)
    return next((value.decode() for value in values if _NAME.fullmatch(value)), UNKNOWN)
