"""The calls that were made to DataWorks. When its day begins is not known, so any 24 h count."""

from msgspec import Struct

WINDOW = 86_400


class Budget(Struct):
    calls: list[float] = []

    def spent(self, now: float) -> list[float]:
        return [at for at in self.calls if at > now - WINDOW]
