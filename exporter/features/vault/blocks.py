"""A block as it is stored: compressed with a checksum, and encrypted if the vault has a key."""

import os
from hashlib import sha256
from hmac import digest

import msgspec
from msgspec import Struct

from exporter.features.vault.records import KafkaRecord, VaultError
from exporter.storage.parts import StorageError, compress, decompress

SALT_BYTES = 24
_NONCE = bytes(12)  # Each block has a key of its own, so no key meets a nonce twice.


class BlockRange(Struct, array_like=True, frozen=True):
    """A block holds every record of its partition from `start` up to `end`."""

    partition: int
    generation: int
    start: int
    end: int


class BlockCodec:
    def __init__(self, secret: str | None) -> None:
        self._key = sha256(secret.encode()).digest() if secret else None
        self.key_id = digest(self._key, b"id", "sha256").hex()[:16] if self._key else ""

    def encode(self, where: BlockRange, records: list[KafkaRecord]) -> bytes:
        # With its range inside, a block that is found in another's place counts as damaged.
        data = compress(msgspec.msgpack.encode((where, records)))
        return _encrypt(self._key, data) if self._key else data

    def decode(self, where: BlockRange, data: bytes) -> list[KafkaRecord]:
        """Raises VaultError."""
        try:
            data = _decrypt(self._key, data) if self._key else data
            kind = tuple[BlockRange, list[KafkaRecord]]
            stored_at, records = msgspec.msgpack.decode(decompress(data), type=kind)
        except (StorageError, msgspec.DecodeError, ValueError, TypeError):
            stored_at = None
        if stored_at != where:
            raise VaultError(
                f"The vault's block of offsets {where.start} to {where.end - 1} of partition"
                f" {where.partition} is damaged."
            )
        return records


def _encrypt(key: bytes, data: bytes) -> bytes:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM  # It is an extra.

    salt = os.urandom(SALT_BYTES)
    return salt + AESGCM(digest(key, salt, "sha256")).encrypt(_NONCE, data, None)


def _decrypt(key: bytes, data: bytes) -> bytes:
    from cryptography.exceptions import InvalidTag
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    salt, data = data[:SALT_BYTES], data[SALT_BYTES:]
    try:
        return AESGCM(digest(key, salt, "sha256")).decrypt(_NONCE, data, None)
    except InvalidTag:
        raise ValueError from None
