"""Sets of revisions, as sorted lists of ranges that exclude `low` and include `high`."""

from bisect import bisect_left, bisect_right
from operator import attrgetter

from msgspec import Struct

_low = attrgetter("low")
_high = attrgetter("high")


class Place(Struct, frozen=True):
    """A changeset, and where and when the tail met it."""

    partition: int
    offset: int
    revision: int
    previous: int | None
    seen_at: float = 0


class Span(Struct, array_like=True):
    low: int
    high: int
    opener: Place | None = None  # The changeset that begins it.


def add(spans: list[Span], span: Span) -> None:
    if span.low >= span.high:
        return
    first = bisect_left(spans, span.low, key=_high)
    last = bisect_right(spans, span.high, key=_low)
    if first < last:
        lowest = min(spans[first], span, key=_low)
        span = Span(lowest.low, max(span.high, spans[last - 1].high), lowest.opener)
    spans[first:last] = [span]


def remove(spans: list[Span], low: int, high: int) -> None:
    first = bisect_right(spans, low, key=_high)
    last = bisect_left(spans, high, key=_low)
    if first < last:
        left, right = spans[first], spans[last - 1]
        ends = (Span(left.low, low, left.opener), Span(high, right.high))
        spans[first:last] = [end for end in ends if end.low < end.high]


def overlaps(spans: list[Span], low: int, high: int) -> bool:
    index = bisect_right(spans, low, key=_high)
    return index < len(spans) and spans[index].low < high


def shorten(spans: list[Span], most: int) -> Span | None:
    """Join the lowest spans until few enough are left, and return what they became."""
    if len(spans) <= most:
        return None
    joined = len(spans) - most // 2
    spans[:joined] = [Span(spans[0].low, spans[joined - 1].high, spans[0].opener)]
    return spans[0]
