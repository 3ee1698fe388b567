"""Runs SQL on a user's database, and words its errors with no password and no row in them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import sqlalchemy as sql
from pydantic import SecretStr
from sqlalchemy.exc import ArgumentError, DataError, DBAPIError, NoSuchModuleError, SQLAlchemyError

from exporter.core.log.topic import MAX_ORIGINS
from exporter.model.events import Problem

_T = TypeVar("_T")

_ACCESS_ERRORS = (
    *("authentication failed", "permission denied"),  # PostgreSQL
    *("access denied", "command denied"),  # MySQL
    *("ora-01017", "ora-01031"),  # Oracle
    *("sql30082n", "sql0551n"),  # Db2
)

_TIMEOUTS = {  # Without these, a query to an unreachable database would block forever.
    "psycopg": {"connect_timeout": 5, "tcp_user_timeout": 20_000, "keepalives_idle": 10},
    "pymysql": {"connect_timeout": 5, "read_timeout": 20},
}


class SqlClient:
    """Its statements block. Run them within `or_problem`, which catches their errors."""

    def __init__(self, secret_url: SecretStr) -> None:
        """Raises ValueError if the URL cannot work. Nothing is contacted."""
        try:
            url = sql.make_url(secret_url.get_secret_value().strip())
            if "@" in (url.host or ""):
                raise ValueError
            if url.drivername in ("postgres", "postgresql"):
                url = url.set(drivername="postgresql+psycopg")
            if url.get_backend_name() == "sqlite":
                # Open the file read-only. Otherwise a wrong path would create a database.
                url = url.set(database=f"file:{url.database}", query={"mode": "ro", "uri": "true"})
            timeouts = _TIMEOUTS.get(url.get_driver_name(), {})
            arguments = {key: value for key, value in timeouts.items() if key not in url.query}
            self._engine = sql.create_engine(url, connect_args=arguments)
        except NoSuchModuleError:
            raise ValueError("names a kind of database that SQLAlchemy does not know") from None
        except ImportError as error:
            remedy = "the extra postgresql" if error.name == "psycopg" else "it"
            raise ValueError(
                f"needs the driver {error.name}, which is not installed: install {remedy}"
            ) from None
        except (ArgumentError, ValueError):
            example = "postgresql+psycopg://USER:${PASSWORD}@HOST/DATABASE"
            raise ValueError(f"must be a database URL, such as {example}") from None

    def fetch(self, query: str, limit: int = MAX_ORIGINS + 1) -> Sequence[Sequence[Any]]:
        # Leaving the block rolls back, so no query can leave a change behind.
        with self._engine.connect() as connection:
            plain = connection.execution_options(no_parameters=True)
            return plain.exec_driver_sql(query).fetchmany(limit)

    def fetch_pairs(self, query: str) -> dict[str, str]:
        return {key: str(value) for key, value in self.fetch(query)}

    @contextmanager
    def transaction(self) -> Iterator[Callable[[str], Any]]:
        """Yields a function that runs a statement. Only a repair's hook writes."""
        with self._engine.begin() as connection:
            yield connection.execution_options(no_parameters=True).exec_driver_sql

    def or_problem(self, run: Callable[[], _T]) -> _T | Problem:
        """A ValueError of `run` says that the rows are wrong, which no retry can change."""
        try:
            return run()
        except SQLAlchemyError as error:
            return self._problem(error)
        except ValueError as error:
            return Problem(str(error), retryable=False)

    def disconnect(self) -> None:
        self._engine.dispose()

    def _problem(self, error: SQLAlchemyError) -> Problem:
        cause = error.orig if isinstance(error, DBAPIError) else error
        # Keep users' data out: a DataError quotes rows, and an error's later lines quote the query.
        text = "" if isinstance(error, DataError) else str(cause).partition("\n")[0]
        if password := self._engine.url.password:
            text = text.replace(password, "***")
        if any(phrase in text.lower() for phrase in _ACCESS_ERRORS):
            return Problem(
                f"the database refused the credentials or rights ({text}).", retryable=False
            )
        return Problem(f"{type(cause).__name__}: {text}".rstrip(": .") + ".")
