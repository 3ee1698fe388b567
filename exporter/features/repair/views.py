"""The repair plan as the route serves it, and what `recover --apply` posts."""

from shlex import join
from typing import Annotated

from msgspec import Meta, Struct

from exporter.api.bodies import ReasonBody, Step
from exporter.model.commands import Move

MAX_MOVES = 10_000  # One for each partition.


class Recovery(Struct, frozen=True):
    bootstrap: str
    cluster_id: str | None
    topic: str
    topic_id: str | None
    group: str
    gaps: list[str]
    steps: list[Step]
    moves: list[Move]  # After them, the receiver misses nothing of any origin.
    refusal: str | None  # Why there are no moves.
    deletion_refusal: str | None  # Why deleting the records before them would not do instead.


class RecoverBody(ReasonBody):
    moves: Annotated[list[Move], Meta(min_length=1, max_length=MAX_MOVES)]

    def __post_init__(self) -> None:
        # The state file holds no larger number.
        if not all(0 <= n < 2**63 for move in self.moves for n in (move.partition, move.to_offset)):
            raise ValueError("a partition and an offset must be from 0 to 2^63 - 1")


def reset_offset(bootstrap: str, group: str, topic: str, partition: int, offset: int) -> str:
    """Kafka's own command for a move, quoted so that it can be pasted."""
    where = ["--bootstrap-server", bootstrap, "--group", group, "--topic", f"{topic}:{partition}"]
    how = ["--reset-offsets", "--to-offset", str(offset), "--execute"]
    return join(["kafka-consumer-groups.sh", *where, *how])
