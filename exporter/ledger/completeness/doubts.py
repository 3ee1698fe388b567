"""The blind spots that hold a watermark.

The ledger stops warning of one after a while. Time decides nothing, so here it is kept until the
receiver's own checks of the links decide it, or a person vouches for it.
"""

from msgspec import Struct

from exporter.ledger.judging.holes import MOST_HOLES
from exporter.ledger.judging.receiver import BlindSpot, Receiver
from exporter.ledger.settings import RECENT


class Doubt(Struct):
    spot: BlindSpot
    revisions: dict[str, int]  # To have come this far over checked links decides it.


class Doubts(Struct):
    kept: list[Doubt] = []
    holding: list[BlindSpot] = []
    vouched: list[BlindSpot] = []

    def follow(self, receiver: Receiver, shown: list[BlindSpot], now: float) -> None:
        state, chains = receiver.state, receiver.topic.chains
        fading = list(state.blind_spots)
        if any(chain.legacy for chain in chains.values()):  # No link will decide these.
            fading += [BlindSpot(taken.doubt, taken.since) for taken in state.takens if taken.doubt]
        self.vouched = [spot for spot in self.vouched if spot in shown or spot in fading]
        expired = [
            doubt
            for doubt in self.kept
            if doubt.spot not in fading and now - doubt.spot.since >= RECENT
            if not _is_proven(receiver, doubt)
        ]
        fresh = [_doubt(receiver, spot) for spot in fading if spot not in self.vouched]
        self.kept = [*expired[-MOST_HOLES:], *fresh]
        unvouched = [spot for spot in shown if spot not in self.vouched]
        self.holding = list(dict.fromkeys([*(doubt.spot for doubt in self.kept), *unvouched]))

    def vouch(self) -> None:
        self.vouched += self.holding
        self.kept, self.holding = [], []


def _doubt(receiver: Receiver, spot: BlindSpot) -> Doubt:
    if spot.origin is not None and spot.through is not None:
        return Doubt(spot, {spot.origin: spot.through})
    return Doubt(spot, {origin: chain.highest for origin, chain in receiver.topic.chains.items()})


def _is_proven(receiver: Receiver, doubt: Doubt) -> bool:
    reached = [receiver.footing(origin).proven >= mark for origin, mark in doubt.revisions.items()]
    return receiver.checks_every_link and bool(reached) and all(reached)
