"""A receiver that behaves as TL-Sync's does, on the same Java client."""

import functools
import tempfile

from tests.support.java import compile_java, java_command, write_properties
from tests.support.process import Process
from tests.support.topic import ORIGIN


@functools.cache
def compiled():
    classes = tempfile.TemporaryDirectory(prefix="tlsync-receiver-")
    compile_java("Receiver", classes.name)
    return classes  # The cache keeps the folder until the test run ends.


class JavaReceiver(Process):
    def __init__(self, folder, group, *, checks_order=True, properties=None):
        self._output = folder / "applied.txt"
        config = folder / "client.properties"
        arguments = [config, group.topic.name, self._output, str(checks_order)]
        super().__init__(folder, java_command("Receiver", *arguments, classes=[compiled().name]))
        self._output.touch()
        defaults = {
            "group.id": group.name,
            "enable.auto.commit": "false",
            "auto.offset.reset": "earliest",
            "allow.auto.create.topics": "false",
            "fetch.max.wait.ms": 100,
            "heartbeat.interval.ms": 500,
            "session.timeout.ms": 6000,
        }
        write_properties(config, group.topic.kafka.java_config() | defaults | (properties or {}))

    def applied(self, origin=ORIGIN):
        """The revisions of one origin, in the order in which they were applied."""
        lines = (line.split() for line in self._output.read_text().splitlines())
        return [int(revision) for sender, revision in lines if sender == origin]

    def retries(self, reason=""):
        return self.log.count(f"Will retry: {reason}")
