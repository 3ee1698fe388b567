"""Prometheus and Alertmanager, each from a configuration given as a dict."""

import shutil
from urllib.parse import urlencode

import yaml

from tests.support.ports import free_port
from tests.support.process import Process
from tests.support.web import request


class MonitoringServer(Process):
    def __init__(self, folder, config, command):
        self.address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.address}"
        flags = ["--config.file=config.yml", f"--web.listen-address={self.address}"]
        super().__init__(folder, [*command, *flags])
        (folder / "config.yml").write_text(yaml.safe_dump(config))

    def is_ready(self):
        return request(f"{self.url}/-/ready").code == 200

    def _get(self, path):
        response = request(self.url + path)
        assert response.code == 200, response.text
        return response.json()


class Prometheus(MonitoringServer):
    def __init__(self, folder, config):
        super().__init__(folder, config, ["prometheus", "--storage.tsdb.path=data"])

    def query(self, expression):
        """The labels and the value of each series."""
        series = self._get(f"/api/v1/query?{urlencode({'query': expression})}")["data"]["result"]
        return [(each["metric"], float(each["value"][1])) for each in series]

    def alerts(self):
        return self._get("/api/v1/alerts")["data"]["alerts"]


class Alertmanager(MonitoringServer):
    def __init__(self, folder, config):
        program = shutil.which("prometheus-alertmanager") or "alertmanager"
        # Unless clustering is turned off, it gossips on every interface.
        command = [program, "--storage.path=data", "--cluster.listen-address="]
        super().__init__(folder, config, command)

    def alerts(self):
        return self._get("/api/v2/alerts")
