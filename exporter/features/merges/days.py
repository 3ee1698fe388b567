"""A job's days, which follow its zone and so may last 23 or 25 hours."""

from datetime import date, datetime, time, timedelta, tzinfo

DAY = timedelta(days=1)


def today(zone: tzinfo, now: float) -> date:
    return datetime.fromtimestamp(now, zone).date()


def at(day: date, clock: time, zone: tzinfo) -> float:
    """Of a time that comes twice, the first. One that is skipped moves on with the clocks."""
    return datetime.combine(day, clock, zone).timestamp()


def last_instant(day: date, zone: tzinfo) -> float:
    return at(day + DAY, time(), zone) - 0.001


def local(moment: float, zone: tzinfo) -> str:
    return datetime.fromtimestamp(moment, zone).isoformat(" ", "seconds")
