"""The picture of gaps and blind spots."""

from msgspec.structs import replace

from exporter.ledger.judging.gaps import Gap
from exporter.ledger.judging.receiver import BlindSpot
from exporter.ledger.log.spans import Place
from exporter.ledger.picture import wording
from exporter.ledger.picture.views import (
    BlindSpotView,
    GapView,
    PlaceView,
)
from exporter.ledger.stream import StreamLedger


def describe_gap(ledger: StreamLedger, receiver: str, gap: Gap) -> GapView:
    view = GapView(
        id=gap.id,
        stream=ledger.settings.name,
        receiver=receiver,
        origin=gap.origin,
        cause=gap.cause,
        state=gap.state,
        after=_text(gap.after),
        through=_text(gap.through),
        missing=[str(revision) for revision in gap.missing] or None,
        records=gap.records,
        revealed_by=_place(gap.revealed_by),
        blocked_by=_place(gap.blocked_by),
        resent_at=_place(gap.resent_at),
        commit_seen_at=gap.commit_seen_at,
        overridden=gap.overridden,
        opened_at=gap.opened_at,
        ended_at=gap.ended_at,
    )
    return replace(view, summary=wording.gap_summary(view), repair=wording.gap_repair(view))


def describe_blind_spots(ledger: StreamLedger, receiver: str) -> list[BlindSpotView]:
    def view(spot: BlindSpot) -> BlindSpotView:
        revisions = (_text(spot.after), _text(spot.through))
        since, summary = ledger.first_seen(spot), wording.blind_spot_summary(spot)
        return BlindSpotView(receiver, spot.reason, since, spot.origin, *revisions, summary)

    return [view(spot) for spot in ledger.blind_spots.get(receiver, [])]


def _place(place: Place | None) -> PlaceView | None:
    if place is None or place.offset < 0:
        return None
    return PlaceView(place.partition, place.offset, str(place.revision), _text(place.previous))


def _text(revision: int | None) -> str | None:
    return None if revision is None else str(revision)
