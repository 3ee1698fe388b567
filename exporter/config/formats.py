"""What differs between installations of a format."""

from datetime import UTC, datetime, tzinfo
from typing import Annotated, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import PlainValidator, model_validator

from exporter.config.values import Name, Section


def parse_zone(value: object) -> tzinfo:
    text = str(value).strip().lower()
    if text in ("utc", "z"):
        return UTC
    try:
        return datetime.strptime(text, "%z").tzinfo or UTC
    except ValueError:
        names = {name.lower(): name for name in available_timezones()}
    if text not in names:
        raise ValueError('must be UTC, a zone such as Europe/Berlin, or an offset such as "+08:00"')
    return ZoneInfo(names[text])


class Fields(Section):
    qual_table: Name = "qual_table"
    op_type: Name = "op_type"
    op_ts: Name = "op_ts"
    pos: Name = "pos"
    before: Name = "before"
    after: Name = "after"
    columns: Name = "columns"

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        names = list(self.model_dump().values())
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"the name {twice[0]!r} is used twice")
        if any(set(name) & set('"\\') for name in names):
            raise ValueError("a name cannot hold a quote or a backslash")
        return self


class GoldenGate(Section):
    fields: Fields = Fields()
    zone: Annotated[tzinfo, PlainValidator(parse_zone)] = UTC
    whole_inserts: bool = True
