"""A block of the vault, as a damaged disk or database could return it."""

from contextlib import suppress

from msgspec import msgpack

from exporter.features.vault.blocks import BlockCodec, BlockRange
from exporter.features.vault.records import KafkaRecord, VaultError
from exporter.storage.parts import compress
from tests.fuzz import seeds

BLOCK_RANGE = BlockRange(partition=1, generation=2, start=10, end=13)
PLAIN, ENCRYPTED = BlockCodec(None), BlockCodec("a key for fuzzing")
RECORDS = [
    KafkaRecord(10, 1_000, b"key", seeds.TLSYNC[0], [("name", b"value"), ("empty", None)], 4),
    KafkaRecord(11, 2_000, None, None, None),
    KafkaRecord(12, 3_000, b"", seeds.DEBEZIUM[0], []).as_copy(generation=1),
]
BLOCKS = [codec.encode(BLOCK_RANGE, RECORDS) for codec in (PLAIN, ENCRYPTED)]
CONTENTS = [msgpack.encode((BLOCK_RANGE, RECORDS))]


def block(data):
    """Damage must be noticed, or else a repair would replay what was never sent."""
    for codec in (PLAIN, ENCRYPTED):
        with suppress(VaultError):
            assert codec.decode(BLOCK_RANGE, data) == RECORDS


def contents(data):
    """With a valid checksum, so that the input reaches what lies behind it."""
    with suppress(VaultError):
        for record in PLAIN.decode(BLOCK_RANGE, compress(data)):
            copy = record.as_copy(BLOCK_RANGE.generation)
            assert (copy.key, copy.value) == (record.key, record.value)
            assert record.size <= len(data)
            record.original(generations={1, 2})
