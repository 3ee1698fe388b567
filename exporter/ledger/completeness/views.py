"""What is shown of a receiver's completeness. What is unknown is None."""

from msgspec import Struct


class FullLoad(Struct, frozen=True):
    is_expected: bool = False  # It is configured, or something is known of it.
    is_done: bool | None = None
    loaded: int = 0
    pending: list[str] = []
    detail: str = ""


class Completeness(Struct, frozen=True):
    watermark: float | None = None  # It has every change of this source time or an earlier one.
    held_by: str = ""  # Why that is no later, or is not known.
    is_assumed: bool = False  # It rests on `idle_after`.
    is_measurable: bool = True  # If not, no wait will bring a watermark.
    has_gap: bool = False
    full_load: FullLoad = FullLoad()

    def covers(self, time: float) -> bool:
        return self.watermark is not None and round(self.watermark * 1000) >= round(time * 1000)
