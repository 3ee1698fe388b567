"""The start of a report's period, as people type it."""

import re
from datetime import UTC, datetime, time

from exporter.config.times import parse_moment
from exporter.config.values import parse_duration
from exporter.status.wording import moment

DEFAULT_SINCE = "30d"


def parse_since(text: str, now: float) -> float:
    """A duration before `now`, or a day or time that is in UTC by default. Raises ValueError."""
    try:
        return now - parse_duration(text)
    except ValueError as error:
        if not re.match(r"\s*[0-9]{4}[-/.0-9]", text):  # A date begins with its year.
            raise ValueError(f"{error}; or give a date, such as 2026-12-01") from None
    day, clock, zone = parse_moment(text, UTC)
    since = datetime.combine(day, clock or time(), zone).timestamp()
    if since > now:
        raise ValueError(f"lies in the future: it is {moment(now)}")
    return since
