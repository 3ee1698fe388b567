"""A dead-letter topic, counted by each record's original topic and exception class."""

import re
from collections import Counter
from collections.abc import Sequence

from exporter.formats.base import Contents, Format, Message, headers_of, undecoded_records
from tlsync import Unreadable

UNKNOWN = "unknown"

_TOPIC_HEADERS = ("__connect.errors.topic", "kafka_dlt-original-topic")
_ERROR_HEADERS = (
    "__connect.errors.exception.class.name",
    "kafka_dlt-exception-cause-fqcn",
    "kafka_dlt-exception-fqcn",
)
# Only what looks like a topic or class name becomes a label: other text may be row data.
_NAME = re.compile(rb"[\w.$-]{1,249}")


class DeadLetterFormat(Format):
    decodes_records = False

    def __init__(self) -> None:
        """A dead-letter topic has no stream configuration."""

    def read(self, messages: Sequence[Message]) -> Contents:
        counts = Counter(map(_labels, messages))
        operations = {labels: (count, 0) for labels, count in counts.items()}
        return Contents(undecoded_records(messages), operations, [])


def _labels(message: Message) -> tuple[str, str]:
    try:
        headers = headers_of(message)
    except Unreadable:
        return UNKNOWN, UNKNOWN
    # Spring repeats its headers on each republish: the first topic is the original one,
    # and the last exception is the one that sent the record here.
    return _label(dict(reversed(headers)), _TOPIC_HEADERS), _label(dict(headers), _ERROR_HEADERS)


def _label(headers: dict[str, bytes | None], names: tuple[str, ...]) -> str:
    values = (headers.get(name) or b"" for name in names)
    return next((value.decode() for value in values if _NAME.fullmatch(value)), UNKNOWN)
