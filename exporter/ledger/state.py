"""All that is saved of a stream, beside its journal's blocks."""

from collections.abc import Iterator

from msgspec import Struct, field

from exporter.ledger.changes.changes import Changes
from exporter.ledger.completeness.state import CompletenessState
from exporter.ledger.datastreams.socket_state import SocketState
from exporter.ledger.judging.receiver import ReceiverState
from exporter.ledger.judging.stops import Act
from exporter.ledger.log.counters import Counters
from exporter.ledger.log.topic import TopicState
from exporter.ledger.picture.views import Unfinished
from exporter.ledger.prevention.pace import Delay
from exporter.ledger.tailing import Identity

MOST_ACTS = 200


class StreamState(Struct):
    identity: Identity = field(default_factory=Identity)
    topic: TopicState = field(default_factory=TopicState)
    receivers: dict[str, ReceiverState] = {}
    counters: Counters = field(default_factory=Counters)
    changes: Changes = field(default_factory=Changes)
    completeness: CompletenessState = field(default_factory=CompletenessState)
    socket: SocketState = field(default_factory=SocketState)
    counted_spots: dict[str, tuple[float, float]] = {}  # When each was first and last seen.
    delays: dict[str, Delay] = {}  # By receiver.
    gaps_opened: int = 0
    held_until: float = 0
    acts: list[Act] = []
    bootstrap: str = ""
    is_tailed: bool = True
    is_discovered: bool = False
    discovered_receivers: set[str] = set()

    def unfinished(self, stream: str) -> Iterator[Unfinished]:
        for name, receiver in self.receivers.items():
            if receiver.gaps.open or receiver.stops.latch:
                place = (self.bootstrap, self.identity.topic or "")
                yield Unfinished(stream, name, *place, name in self.discovered_receivers)

    def keep_stops_of(self, other: "StreamState") -> None:
        for name, theirs in other.receivers.items():
            own = self.receivers.setdefault(name, ReceiverState())
            if theirs.stops.latch and not own.stops.latch:
                own.stops = theirs.stops
        self.acts = sorted({*self.acts, *other.acts}, key=lambda act: act.at)[-MOST_ACTS:]
        self.held_until = max(self.held_until, other.held_until)
