"""Reads a receiver's opaque position from a file: its whole text, or a field of its JSON."""

from pathlib import Path

import msgspec

from exporter.model.events import Problem
from tlsync.goldengate import mark

MAX_BYTES = 64 << 10


class PositionFile:
    def __init__(self, path: Path, field: str | None) -> None:
        self._path, self._field = path, field

    def read_hash(self) -> int | Problem:
        try:
            return mark(self._position())
        except OSError as error:
            return Problem(f"{self._path} cannot be read: {error.strerror}.")
        except UnicodeError:
            return Problem(f"{self._path} is not UTF-8: save it as UTF-8.")
        except ValueError as error:
            return Problem(f"{self._path} {error}.")

    def _position(self) -> str:
        with self._path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise ValueError(f"is larger than {MAX_BYTES:,} bytes")
        if not (text := data.decode("utf-8-sig").strip()):
            raise ValueError("is empty")
        if self._field is None:
            if not text.isprintable():
                raise ValueError("must hold one line, or else JSON whose field is configured")
            return text
        try:
            position = msgspec.json.decode(text, type=dict[str, object]).get(self._field)
        except (msgspec.DecodeError, RecursionError):
            raise ValueError("is not a JSON object") from None
        if not position or not isinstance(position, str):
            raise ValueError(f"has no text in the field {self._field}")
        return position
