"""What the workers of a data stream, and a person, ask of it."""

from msgspec import Struct

from exporter.features.datastreams.state import SOCKET, Halt, Keyword, ServiceInfo
from exporter.model.commands import Command
from exporter.model.events import Problem, ResumePoint, TailPlan
from exporter.workers import StreamClient


class SocketPlan(Struct, frozen=True):
    """Where a connection begins. It is wanted for as long as `tail` is the ledger's plan."""

    tail: TailPlan
    begin: str
    resume: ResumePoint | None  # The records that the service may send again.
    reconnect_requests: int
    wall_time: float


class PlanSocket(Command[SocketPlan], frozen=True):
    configured_begin: str


class RecordAlive(Command[None], frozen=True):
    plan: SocketPlan
    has_change: bool


class RecordDown(Command[None], frozen=True):
    message: str
    halt: Halt | None


class RecordPosition(Command[None], frozen=True):
    receiver: str
    position_hash: int | Problem
    read_at: float


class RecordServiceInfo(Command[None], frozen=True):
    info: ServiceInfo


class Reconnect(Command[None], frozen=True):
    """Connect again: from the saved position, or from `begin`, which gives that up."""

    begin: Keyword | None
    who: str
    reason: str


SocketCommand = (
    PlanSocket | RecordAlive | RecordDown | RecordPosition | RecordServiceInfo | Reconnect
)


def reconnect_requests(client: StreamClient) -> int:
    """How often a person has asked to reconnect. A worker that has given up watches this."""
    stream = client.engine.snapshot.status.stream(client.stream)
    return socket.orders if stream and (socket := SOCKET.of(stream)) else 0
