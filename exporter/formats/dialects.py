"""How TopLogic's table and column names are written in each kind of database."""

from enum import Enum

from pydantic import SecretStr

from exporter.config import DatabaseConfig


class Dialect(Enum):
    """The value is the form of a name, and what to tell the person who runs a statement."""

    QUOTED = '"{}"', ""
    ORACLE = '"{}"', " Oracle needs a COMMIT after it."
    MYSQL = "`{}`", ""
    DB2 = "{}", ""  # TopLogic creates its names unquoted there, so Db2 has them in upper case.
    UNKNOWN = (
        '"{}"',
        " The kind of database is not known, so names are quoted as for PostgreSQL, Oracle,"
        " SQL Server and H2. Use backticks for MySQL, and no quotes for Db2. On Oracle, commit.",
    )

    def __init__(self, form: str, note: str) -> None:
        self._form, self.note = form, note

    def quote(self, *names: str) -> list[str]:
        return [self._form.format(name) for name in names]


_BY_SCHEME = {
    "postgres": Dialect.QUOTED,
    "postgresql": Dialect.QUOTED,
    "mssql": Dialect.QUOTED,
    "oracle": Dialect.ORACLE,
    "mysql": Dialect.MYSQL,
    "mariadb": Dialect.MYSQL,
    "db2": Dialect.DB2,
    "ibm_db_sa": Dialect.DB2,
}


def dialect_of(database: DatabaseConfig | None) -> Dialect:
    return dialect_of_url(database.sql) if database else Dialect.UNKNOWN


def dialect_of_url(url: SecretStr) -> Dialect:
    scheme = url.get_secret_value().strip().partition(":")[0]
    return _BY_SCHEME.get(scheme.partition("+")[0], Dialect.UNKNOWN)
