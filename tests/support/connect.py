"""A standalone worker of Kafka Connect, with Debezium's connectors."""

from tests.support.debezium import DEBEZIUM_JARS
from tests.support.java import java_command, write_properties
from tests.support.ports import free_port
from tests.support.process import Process
from tests.support.waiting import wait_for
from tests.support.web import request

PLUGINS = DEBEZIUM_JARS.with_name("plugins")  # Only `make debezium-campaign` fetches them.
JSON = "org.apache.kafka.connect.json.JsonConverter"
END_OF_OFFSETS = b"}x"  # The last one's JSON, and the end of Java's serialised map.


class ConnectWorker(Process):
    def __init__(self, folder, kafka):
        self.url = f"http://127.0.0.1:{free_port()}"
        self._connectors = {}
        main = "org.apache.kafka.connect.cli.ConnectStandalone"
        command = java_command(
            main, "worker.properties", classes=[PLUGINS / "*"], jars=DEBEZIUM_JARS
        )
        super().__init__(folder, command)
        worker = {
            "listeners": self.url,
            "key.converter": JSON,
            "value.converter": JSON,
            "offset.storage.file.filename": "offsets",
            "offset.flush.interval.ms": 2_000,
            "plugin.discovery": "service_load",
        }
        write_properties(folder / "worker.properties", kafka.java_config() | worker)

    def is_ready(self):
        return request(f"{self.url}/health").code == 200

    def start(self):
        """A standalone worker keeps its connectors' offsets, but not the connectors."""
        super().start()
        for name, config in self._connectors.items():
            self.configure(name, config)
        return self

    def kill_with_offsets_saved(self):
        """A standalone worker empties its file of offsets to write it. Killed then, it has none."""

        def kill_if_saved():
            with self.frozen():
                if (self.folder / "offsets").read_bytes().endswith(END_OF_OFFSETS):
                    self.kill()
            return not self.running

        wait_for(kill_if_saved, ignoring=[FileNotFoundError])

    def lose_offsets(self):
        """As a kill at the wrong moment does."""
        self.kill()
        (self.folder / "offsets").write_bytes(b"")

    def configure(self, name, config):
        self._connectors[name] = config
        answer = request(f"{self.url}/connectors/{name}/config", body=config, method="PUT")
        assert answer.code in (200, 201), answer.text
        self.wait_for_state(name, "RUNNING")

    def wait_for_state(self, name, state):
        def states():
            status = request(f"{self.url}/connectors/{name}/status").json()
            return [task.get("trace") or task["state"] for task in status.get("tasks", ())]

        wait_for(states, equals=[state], timeout=120)

    def brake(self, name):
        url = f"{self.url}/connectors/{name}"
        return {"http": {"stop": f"{url}/pause", "resume": f"{url}/resume"}}
