"""Other lag exporters, with their default settings. The path's name says which one it is."""

import os

from tests.support.ports import free_port
from tests.support.process import Process
from tests.support.web import request


class Peer(Process):
    def __init__(self, folder, kafka, binary):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.name = next((each for each in PEERS if each in binary.name), None)
        command, environment = PEERS[self.name](kafka.bootstrap, port)
        super().__init__(folder / self.name, [binary, *command], env=os.environ | environment)

    def is_ready(self):
        return self.get("/metrics").code == 200

    def get(self, path):
        return request(self.url + path)


def _kafka_exporter(bootstrap, port):
    return [f"--kafka.server={bootstrap}", f"--web.listen-address=127.0.0.1:{port}"], {}


def _kminion(bootstrap, port):
    return [], {
        "KAFKA_BROKERS": bootstrap,
        "EXPORTER_HOST": "127.0.0.1",
        "EXPORTER_PORT": f"{port}",
    }


PEERS = {"kafka_exporter": _kafka_exporter, "kminion": _kminion}  # Each is its client id too.
