"""The example configurations, the compose stack and the unit, as `tlsync init` writes them."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.deploy.tools import check_config, tlsync
from tests.support import ROOT
from tests.support.process import run
from tests.support.sidecar import TLSYNC

EXAMPLES = [*sorted(ROOT.glob("deploy/examples/*")), ROOT / "deploy/compose/tlsync.yml"]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("init")
    assert tlsync("init", folder).exit_code == 0
    return folder


@pytest.fixture(scope="module")
def stack(compose, written):
    tokens = {"TLSYNC_TOKEN": "one", "ALERTS_TOKEN": "two"}
    command = [*compose, "config", "--format=json"]
    return json.loads(run(*command, cwd=written / "deploy/compose", env=os.environ | tokens))


def mounted(service, folder):
    """A folder that holds what the service's container would be given."""
    for volume in service["volumes"]:
        if volume["type"] == "bind":
            source, target = Path(volume["source"]), folder / volume["target"].lstrip("/")
            target.parent.mkdir(parents=True, exist_ok=True)
            (shutil.copytree if source.is_dir() else shutil.copy)(source, target)
    return folder


@pytest.mark.parametrize("file", sorted(ROOT.glob("deploy/examples/*")), ids=lambda file: file.name)
def test_an_example_is_valid_and_can_resume_what_it_stops(file, tmp_path):
    environment = ["TLSYNC_TOKEN"] if file.name == "systemd.yml" else []  # The unit sets it.
    assert check_config(file.read_text(), tmp_path, environment)["orders"] == ["crm"]


def test_the_stacks_sidecar_can_resume_and_links_to_its_published_port(stack, tmp_path):
    service = stack["services"]["tlsync"]
    text = (mounted(service, tmp_path) / "etc/tlsync/tlsync.yml").read_text()
    assert check_config(text, tmp_path, service["environment"]) == {"orders": ["crm"]}
    (port,) = service["ports"]
    assert yaml.safe_load(text)["external_url"] == f"http://{port['host_ip']}:{port['published']}"


def test_the_stack_is_published_on_loopback_alone(stack):
    ports = [port for service in stack["services"].values() for port in service.get("ports", [])]
    assert [port["host_ip"] for port in ports] == ["127.0.0.1"] * 5


def test_the_stack_has_no_default_token(compose, written):
    env = {name: value for name, value in os.environ.items() if not name.endswith("_TOKEN")}
    done = subprocess.run(
        [*compose, "config"], cwd=written / "deploy/compose", env=env, capture_output=True
    )
    assert done.returncode != 0
    assert b"see the top of compose.yml" in done.stderr


def test_the_stacks_prometheus_loads_every_rule(stack, tmp_path):
    root = mounted(stack["services"]["prometheus"], tmp_path)
    checked = run("promtool", "check", "config", root / "etc/prometheus/prometheus.yml")
    assert f"{len(list(ROOT.glob('alerts/rules/*.yml')))} rule files found" in checked


def test_the_stacks_alertmanager_sends_stops_with_the_sidecars_token(stack, tmp_path):
    services = stack["services"]
    file = mounted(services["alertmanager"], tmp_path) / "etc/alertmanager/alertmanager.yml"
    route = ["amtool", "config", "routes", "test", f"--config.file={file}"]
    assert run(*route, "action=stop-receiver").split() == ["stop"]
    assert run(*route, "severity=critical").split() == ["nobody"]
    (hook,) = yaml.safe_load(file.read_text())["receivers"][1]["webhook_configs"]
    sidecar = mounted(services["tlsync"], tmp_path) / "etc/tlsync/tlsync.yml"
    (token,) = yaml.safe_load(sidecar.read_text())["tokens"]
    assert hook["http_config"]["authorization"]["credentials_file"] == token["file"]
    for name in ("alertmanager", "tlsync"):
        (secret,) = services[name]["secrets"]
        assert f"/run/secrets/{secret['source']}" == token["file"]


def test_the_stacks_grafana_finds_the_dashboards_and_prometheus(stack, tmp_path):
    root = mounted(stack["services"]["grafana"], tmp_path)
    (providers,) = root.glob("etc/grafana/provisioning/dashboards/*")
    (provider,) = yaml.safe_load(providers.read_text())["providers"]
    found = (root / provider["options"]["path"].lstrip("/")).glob("*.json")
    assert {file.name for file in found} == {file.name for file in ROOT.glob("dashboards/*.json")}
    (sources,) = root.glob("etc/grafana/provisioning/datasources/*")
    (source,) = yaml.safe_load(sources.read_text())["datasources"]
    assert source["url"] == "http://prometheus:9090"


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="Install systemd.")
def test_the_unit_is_valid_and_hardened(written, tmp_path):
    text = (written / "deploy/systemd/tlsync.service").read_text()
    (unit := tmp_path / "tlsync.service").write_text(
        text.replace("/opt/tlsync/bin/tlsync", str(TLSYNC))
    )
    # systemd-analyze only warns of an unknown key or value, so check its stderr too.
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert done.returncode == 0
    assert "tlsync.service" not in done.stderr
    run("systemd-analyze", "security", "--offline=yes", "--threshold=20", unit)


def test_the_polkit_rule_names_the_units_that_the_examples_stop():
    def units(*files):
        return {unit for file in files for unit in re.findall(r"[\w-]+\.service", file.read_text())}

    assert units(*EXAMPLES) == units(ROOT / "deploy/systemd/50-tlsync.rules") != set()
