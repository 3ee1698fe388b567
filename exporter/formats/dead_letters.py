"""A dead-letter topic, tallied by where each letter came from and its class of error."""

import re
from collections import Counter
from collections.abc import Sequence

from exporter.formats.base import Message, headers_of
from exporter.formats.raw import Raw
from exporter.ledger.events import Tally
from exporter.ledger.records import Records
from tlsync import Unreadable

UNKNOWN = "unknown"

_TOPIC = ("__connect.errors.topic", "kafka_dlt-original-topic")
_ERROR = (
    "__connect.errors.exception.class.name",
    "kafka_dlt-exception-cause-fqcn",
    "kafka_dlt-exception-fqcn",
)
# Only what looks like a topic or class name becomes a label: other text may be row data.
_NAME = re.compile(rb"[\w.$-]{1,249}")


class DeadLetters(Raw):
    def read(self, messages: Sequence[Message]) -> tuple[Records, Tally]:
        kinds = Counter(map(_kind, messages))
        return super().read(messages)[0], {kind: (count, 0) for kind, count in kinds.items()}


def _kind(message: Message) -> tuple[str, str]:
    try:
        headers = headers_of(message)
    except Unreadable:
        return UNKNOWN, UNKNOWN
    # Spring repeats its headers on each republish: the first topic is the letter's true origin,
    # and the last error is why it ended here.
    return _label(dict(reversed(headers)), _TOPIC), _label(dict(headers), _ERROR)


def _label(headers: dict[str, bytes | None], names: tuple[str, ...]) -> str:
    values = (headers.get(name) or b"" for name in names)
    return next((value.decode() for value in values if _NAME.fullmatch(value)), UNKNOWN)
