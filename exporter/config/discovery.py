"""The keys of a rule that finds topics and groups."""

import re
from typing import Annotated

from pydantic import BeforeValidator, Field, PlainValidator

from exporter.config.kafka import KafkaProperties
from exporter.config.values import AnyCase, Duration, FormatName, Section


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


class Rule(Section):
    topics: Patterns
    exclude_topics: Patterns = Field(default=[])
    groups: Patterns = Field(default=[re.compile(".*")])
    exclude_groups: Patterns = Field(default=[])
    prefix: str = Field(default="", max_length=64, pattern=r"^[\w.:/-]*$")
    format: Annotated[FormatName, AnyCase] = "raw"
    kafka: KafkaProperties = Field(default={}, repr=False)
    interval: Annotated[Duration, Field(ge=0.2)] = 30
    quiet: bool = True
    max_age: Duration = 300
    stall_after: Duration = 120

    def wants_topic(self, name: str) -> bool:
        return not name.startswith("__") and _matches(name, self.topics, self.exclude_topics)

    def wants_group(self, name: str) -> bool:
        return bool(name) and _matches(name, self.groups, self.exclude_groups)


def _matches(name: str, wanted: list[re.Pattern[str]], excluded: list[re.Pattern[str]]) -> bool:
    return any(p.fullmatch(name) for p in wanted) and not any(p.fullmatch(name) for p in excluded)
