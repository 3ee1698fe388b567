"""Debezium's own engine, reading a database of PostgreSQL into Kafka."""

from tests.support.java import JARS, compile_java, java_command, write_properties
from tests.support.process import Process

DEBEZIUM_JARS = JARS.with_name("debezium")


def postgres_connector(database):
    """The settings of the PostgreSQL connector, but for the server's address."""
    return {
        "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
        "database.user": "postgres",
        "database.dbname": database,
        "plugin.name": "pgoutput",
        "slot.name": database,
        "slot.retry.delay.ms": 200,  # A killed connector's slot stays taken for a moment.
        "slot.max.retries": 300,
    }


class Debezium(Process):
    """Writes everything, heartbeats and transaction marks too, with and without schemas.

    Or, to the topic `rows`, only the changes of rows, without schemas.
    """

    def __init__(
        self, folder, postgres, database, *, with_schemas=None, without_schemas=None, rows=None
    ):
        topics = [rows] if rows else [without_schemas, with_schemas]
        arguments = ["engine.properties", "kafka.properties", *(each.name for each in topics)]
        command = java_command("Connector", *arguments, classes=[folder], jars=DEBEZIUM_JARS)
        super().__init__(folder, command)
        compile_java("Connector", folder, DEBEZIUM_JARS)
        engine = {
            "name": "shop",
            **postgres_connector(database),
            "offset.storage.file.filename": "offsets",
            "offset.flush.interval.ms": 0,
            "topic.prefix": "shop",
            "database.hostname": "127.0.0.1",
            "database.port": postgres.port,
            "poll.interval.ms": 50,
            "heartbeat.interval.ms": 0 if rows else 500,
            "provide.transaction.metadata": "false" if rows else "true",
            "skipped.operations": "none",
        }
        write_properties(folder / "engine.properties", engine)
        write_properties(folder / "kafka.properties", topics[0].kafka.java_config())

    def save_offsets(self, saves):
        """Whatever it sends without saving, it sends again after a restart."""
        flag = self.folder / "skip-offsets"
        flag.unlink() if saves else flag.touch()
