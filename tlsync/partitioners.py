"""Where a librdkafka producer puts a record. A link must be written before the producer chooses."""

import struct
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple
from zlib import crc32

METADATA_TIMEOUT = 10

# Takes a key. Returns the hash that chooses the partition, or None if any partition will do.
Partitioner = Callable[[bytes | None], int | None]

_32_BITS = 0xFFFFFFFF


class Layout(NamedTuple):
    partitions: int
    available: list[int]  # Those with a leader, or all if none has one.
    cluster_id: str | None


def read_layout(producer: Any, topic: str) -> Layout:
    """Blocks. Raises LookupError, or the client's KafkaException."""
    cluster = producer.list_topics(topic, METADATA_TIMEOUT)
    found = cluster.topics[topic]
    if found.error or not found.partitions:
        why = found.error.str() if found.error else "it has none"
        raise LookupError(f"The partitions of the topic {topic} are not known: {why}")
    available = [number for number, each in found.partitions.items() if each.leader >= 0]
    return Layout(len(found.partitions), available or list(found.partitions), cluster.cluster_id)


@lru_cache(maxsize=4_096)
def _murmur2(key: bytes) -> int:
    factor, whole = 0x5BD1E995, len(key) // 4
    result = 0x9747B28C ^ len(key)
    for word in struct.unpack_from(f"<{whole}I", key):
        word = word * factor & _32_BITS
        result = (result * factor ^ (word ^ word >> 24) * factor) & _32_BITS
    if rest := key[4 * whole :]:
        result = (result ^ int.from_bytes(rest, "little")) * factor & _32_BITS
    result = (result ^ result >> 13) * factor & _32_BITS
    return (result ^ result >> 15) & 0x7FFFFFFF


@lru_cache(maxsize=4_096)
def _fnv1a(key: bytes) -> int:
    result = 0x811C9DC5
    for byte in key:
        result = (result ^ byte) * 0x01000193 & _32_BITS
    return 2**32 - result if result >= 2**31 else result  # Its size as a signed number.


PARTITIONERS: dict[str, Partitioner] = {
    "consistent_random": lambda key: crc32(key) if key else None,
    "murmur2_random": lambda key: None if key is None else _murmur2(key),
    "fnv1a_random": lambda key: None if key is None else _fnv1a(key),
    "consistent": lambda key: crc32(key or b""),
    "murmur2": lambda key: _murmur2(key or b""),
    "fnv1a": lambda key: _fnv1a(key or b""),
    "random": lambda key: None,
}
# One for each hash, with librdkafka's default first.
CANDIDATES = [PARTITIONERS[f"{name}_random"] for name in ("consistent", "murmur2", "fnv1a")]


def narrow(
    candidates: list[Partitioner], key: bytes, partition: int, partitions: int
) -> list[Partitioner]:
    """Those that may have put `key` there. If none did, keys go at random, and any will do."""
    fitting = [
        choose
        for choose in candidates
        if (hashed := choose(key)) is None or hashed % partitions == partition
    ]
    return fitting or candidates[:1]


def partitioner_of(settings: Mapping[str, str]) -> Partitioner:
    name = settings.get("partitioner", "consistent_random")
    if name not in PARTITIONERS:
        raise ValueError(f"partitioner must be one of {', '.join(PARTITIONERS)}")
    return PARTITIONERS[name]
