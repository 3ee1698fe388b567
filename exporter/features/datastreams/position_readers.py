"""Reads a receiver's opaque position from a file, or from a database by the user's query."""

from pathlib import Path

import msgspec
from pydantic import SecretStr

from exporter.model.events import Problem
from exporter.sources.sql import sql_client
from tlsync.goldengate import mark

MAX_BYTES = 64 << 10


class PositionFile:
    """The position is its whole text, or a field of its JSON."""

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


class PositionSql:
    def __init__(self, url: SecretStr, query: str) -> None:
        """Raises ValueError if the URL cannot work. Nothing is contacted."""
        self._database, self._query = sql_client(url), query

    def read_hash(self) -> int | Problem:
        """Runs the query, and returns the position's hash or the problem. It blocks."""
        return self._database.or_problem(self._read)

    def _read(self) -> int | Problem:
        match [tuple(row) for row in self._database.fetch(self._query, limit=2)]:
            case [(str(position),)] if position.strip():
                return mark(position.strip())  # A CHAR column pads its value.
            case [] | [(None | str(),)]:
                return Problem("the query gives no position yet.")
        raise ValueError("the query must give one row with one column of text.")
