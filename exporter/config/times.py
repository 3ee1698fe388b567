"""Parsers of days, times and zones as people type them. Each raises ValueError."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, tzinfo
from typing import Annotated
from zoneinfo import ZoneInfo, available_timezones

from pydantic import PlainValidator

_DAY = r"([0-9]{4})(?:[-/.]([0-9]{1,2})[-/.]([0-9]{1,2})|([0-9]{2})([0-9]{2}))"
_CLOCK = r"([0-9]{1,2}):([0-9]{2})(?::([0-9]{2})(?:[.,]([0-9]{1,9}))?)?"
_MOMENT = re.compile(
    rf"(?P<day>{_DAY})(?:(?:t| +)(?P<clock>{_CLOCK}))? *(?P<zone>[a-z+-].*)?", re.I
)
_OFFSET = re.compile(r"(?:utc|gmt)? ?([+-])([0-9]{1,2})(?::?([0-9]{2}))?", re.I)
_YEARS = range(1971, 3000)


def parse_zone(value: object) -> tzinfo:
    text = str(value).strip().lower()
    if text in ("utc", "z"):
        return UTC
    if offset := _OFFSET.fullmatch(text):
        text = f"{offset[1]}{offset[2]:0>2}:{offset[3] or '00'}"
    with suppress(ValueError):
        return datetime.strptime(text, "%z").tzinfo or UTC
    names = {name.lower(): name for name in available_timezones()}
    if text in names:
        return ZoneInfo(names[text])
    if not names and not offset:
        raise ValueError(
            "cannot be looked up, as this system has no zone database: install tzdata, or give an"
            ' offset such as "+08:00"'
        )
    raise ValueError('must be UTC, a zone such as Europe/Berlin, or an offset such as "+08:00"')


Zone = Annotated[tzinfo, PlainValidator(parse_zone)]


def parse_day(value: object) -> date:
    if not (match := re.fullmatch(_DAY, str(value).strip())):
        raise ValueError("must be a day with its year first, such as 2026-03-01 or 20260301")
    year, month, day = (int(part) for part in match.groups() if part)
    if year not in _YEARS:
        raise ValueError(f"must lie in the years {_YEARS[0]} to {_YEARS[-1]}")
    try:
        return date(year, month, day)
    except ValueError:
        raise ValueError("is no day of the calendar") from None


def parse_clock(value: object) -> time:
    match = re.fullmatch(_CLOCK, str(value).strip())
    hour, minute, second, fraction = match.groups("0") if match else ("24", "0", "0", "0")
    try:
        return time(int(hour), int(minute), int(second), int(f"{fraction:0<6.6}"))
    except ValueError:
        raise ValueError("must give a time of day from 00:00 to 23:59:59") from None


def parse_moment(text: str, zone: tzinfo | None) -> tuple[date, time | None, tzinfo]:
    """Parse a day and an optional time of day. `zone` applies if the text names no zone."""
    text = text.strip()
    if re.fullmatch(r"[0-9]{10}([0-9]{3})?", text):  # Seconds or milliseconds since the epoch.
        moment = datetime.fromtimestamp(int(f"{text:0<13}") / 1000, UTC)
        return moment.date(), moment.time(), UTC
    if not (match := _MOMENT.fullmatch(text)):
        raise ValueError("must be a time with its year first, such as 2026-03-01T23:59:59+08:00")
    day, clock = parse_day(match["day"]), parse_clock(match["clock"]) if match["clock"] else None
    try:
        zone = parse_zone(match["zone"]) if match["zone"] else zone
    except ValueError as error:
        raise ValueError(f"ends in {match['zone']!r}, but a zone {error}") from None
    if zone is None:
        raise ValueError("names no zone: add Z, +08:00 or Asia/Shanghai to it, or give --zone")
    if clock is not None:
        _check_unique(datetime.combine(day, clock, zone))
    return day, clock, zone


def _check_unique(first: datetime) -> None:
    """Refuse a local time that daylight saving skips or repeats."""
    second = first.replace(fold=1)
    if first.timestamp() > second.timestamp():
        raise ValueError(f"does not exist in {first.tzinfo}, where the clocks skip that hour")
    if first.timestamp() < second.timestamp():
        either = f"{first.isoformat()} or {second.isoformat()}"
        raise ValueError(f"comes twice in {first.tzinfo}, where the clocks go back: write {either}")
