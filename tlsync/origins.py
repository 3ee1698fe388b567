"""The origins of the library's senders: `NAME@ID/PARTITION`, as in `shop@3f9c2a7be0d14c55/7`.

An origin of this form promises that it keeps to one partition, and that no other process ever uses
it. The part before the slash is its *instance*: one run of one sender on one topic. An outbox is an
instance too, whose id begins with `outbox-`. It outlives its processes.
"""

import re
import secrets
from functools import lru_cache
from typing import Final

from tlsync.headers import MAX_ORIGIN_LENGTH

MAX_NAME_LENGTH: Final = MAX_ORIGIN_LENGTH - 55
INSTANCE_PATTERN: Final = r"[^@]+@(?:outbox-)?[0-9a-f]{16}"

_ORIGIN = re.compile(rf"({INSTANCE_PATTERN})/[0-9a-z]+")


def check_name(name: str) -> None:
    if not (isinstance(name, str) and re.fullmatch(rf"[\w.:/-]{{1,{MAX_NAME_LENGTH}}}", name)):
        raise ValueError(
            f"a sender's name must be 1 to {MAX_NAME_LENGTH} letters, digits or any of _ . : / -"
        )


def new_instance(name: str, is_outbox: bool = False) -> str:
    return f"{name}@{'outbox-' if is_outbox else ''}{secrets.token_hex(8)}"


@lru_cache(maxsize=4_096)
def instance_of(origin: str) -> str | None:
    """None for an origin of any other form."""
    match = _ORIGIN.fullmatch(origin)
    return match[1] if match else None


def is_of_sender(origin: str | None) -> bool:
    """Whether it is a `Sender`'s, which unlike an outbox keeps no record to send again."""
    instance = instance_of(origin or "")
    return instance is not None and not is_outbox(instance)


def is_of_outbox(origin: str) -> bool:
    return is_outbox(instance_of(origin) or "")


def is_outbox(instance: str) -> bool:
    return "@outbox-" in instance
