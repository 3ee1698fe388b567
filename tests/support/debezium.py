"""Debezium's own engine, reading a database of PostgreSQL into Kafka."""

from pathlib import Path

from tests.support.java import JARS, QUICK_START, write_properties
from tests.support.process import Process, run

DEBEZIUM_JARS = JARS.with_name("debezium")


class Debezium(Process):
    """Writes everything, heartbeats and transaction marks too, with and without schemas.

    Or, to the topic `rows`, only the changes of rows, without schemas.
    """

    def __init__(
        self, folder, postgres, database, *, with_schemas=None, without_schemas=None, rows=None
    ):
        assert DEBEZIUM_JARS.is_dir(), "Debezium's jars are missing. `make test` fetches them."
        classpath = f"{DEBEZIUM_JARS / '*'}:{folder}"
        java = ["java", *QUICK_START, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
        topics = [rows] if rows else [without_schemas, with_schemas]
        arguments = ["engine.properties", "kafka.properties", *(each.name for each in topics)]
        super().__init__(folder, [*java, "-cp", classpath, "Connector", *arguments])
        source = Path(__file__).with_name("Connector.java")
        run("javac", "-proc:none", "-cp", classpath, "-d", folder, source)
        engine = {
            "name": "shop",
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "offset.storage.file.filename": "offsets",
            "offset.flush.interval.ms": 0,
            "topic.prefix": "shop",
            "database.hostname": "127.0.0.1",
            "database.port": postgres.port,
            "database.user": "postgres",
            "database.dbname": database,
            "plugin.name": "pgoutput",
            "slot.name": database,
            "slot.retry.delay.ms": 200,  # A killed connector's slot stays taken for a moment.
            "slot.max.retries": 300,
            "poll.interval.ms": 50,
            "heartbeat.interval.ms": 0 if rows else 500,
            "provide.transaction.metadata": "false" if rows else "true",
            "skipped.operations": "none",
        }
        write_properties(folder / "engine.properties", engine)
        write_properties(folder / "kafka.properties", topics[0].kafka.java_config())

    def save_offsets(self, saves):
        """Whatever it sends without saving, it sends again after a restart."""
        flag = self.folder / "forgetful"
        flag.unlink() if saves else flag.touch()
