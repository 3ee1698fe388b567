"""librdkafka properties, less those that would make an observer write or lose its place."""

from typing import Annotated

from pydantic import AfterValidator

FIXED = {
    "enable.auto.commit": ("false", "the sidecar never commits"),
    "auto.commit.enable": ("false", "the sidecar never commits"),
    "allow.auto.create.topics": ("false", "the sidecar never creates a topic"),
    "auto.offset.reset": ("error", "a lost position must be noticed, not skipped"),
    "enable.partition.eof": ("true", "the sidecar must know where a partition ends"),
}


def _observing(properties: dict[str, str]) -> dict[str, str]:
    for key, value in properties.items():
        required, reason = FIXED.get(key.removeprefix("topic."), (None, ""))
        if required and value.strip().lower() != required:
            raise ValueError(f"{key} cannot be changed: {reason}")
    if "group.id" in properties:
        raise ValueError("group.id cannot be set: give each receiver's group under receivers")
    return properties


KafkaProperties = Annotated[dict[str, str], AfterValidator(_observing)]
