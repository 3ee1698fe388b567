"""What is shown of a receiver's completeness, and what is posted about it."""

from typing import Annotated

from msgspec import Meta, Struct

from exporter.status.views import Section

MAX_REPORTED_TABLES = 2_000


class FullLoad(Struct, frozen=True):
    is_expected: bool = False  # It is configured, or something is known of it.
    is_done: bool | None = None
    loaded: int = 0
    pending: list[str] = []
    detail: str = ""


class Completeness(Struct, frozen=True):
    watermark: float | None = None  # It has every change of this source time or an earlier one.
    held_by: str = ""  # Why the watermark is no later, or is not known.
    is_assumed: bool = False  # The watermark relies on `idle_after`.
    is_measurable: bool = True  # If not, no wait will bring a watermark.
    has_gap: bool = False
    full_load: FullLoad = FullLoad()

    def covers(self, time: float) -> bool:
        return self.watermark is not None and round(self.watermark * 1000) >= round(time * 1000)


COMPLETENESS = Section(
    "completeness",
    Completeness(held_by="The feature watermarks has failed. See /health."),
    per_receiver=True,
)


class LoadReportBody(Struct, forbid_unknown_fields=True):
    tables: Annotated[list[str], Meta(min_length=1, max_length=MAX_REPORTED_TABLES)]
    done: bool = True

    def __post_init__(self) -> None:
        self.tables = [table.strip() for table in self.tables]
        if not all(0 < len(table) <= 400 and table.isprintable() for table in self.tables):
            raise ValueError("a table's name must be 1 to 400 printable characters")
