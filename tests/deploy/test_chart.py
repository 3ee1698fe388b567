import json
import shutil
import subprocess
import tarfile
import tomllib

import pytest
import yaml

from exporter.config.values import parse_address
from tests.deploy.tools import CHART, check_config, example, render, template_command
from tests.support import ROOT
from tests.support.process import run


@pytest.fixture(scope="module")
def standalone(helm):
    return render(helm, example("standalone"))


def pod(objects, name):
    return objects["StatefulSet"][f"shop-tlsync-{name}"]["spec"]["template"]


def config(objects, name):
    return objects["ConfigMap"][f"shop-tlsync-{name}"]["data"]["tlsync.yml"]


def check_set(objects, name, folder):
    """Check a set's configuration in its container's environment."""
    workloads = objects.get("StatefulSet", {}) | objects.get("Deployment", {})
    sidecar = workloads[f"shop-tlsync-{name}"]["spec"]["template"]["spec"]["containers"][0]
    return check_config(config(objects, name), folder, [each["name"] for each in sidecar["env"]])


def receiver(values, name):
    return values["sets"][name]["config"]["streams"][0]["receivers"][0]


@pytest.mark.parametrize(
    ("form", "sets"),
    [
        ("sidecar", {"crm": {"orders": ["crm"]}}),
        (
            "standalone",
            {
                "orders": {"orders": ["crm"]},
                "orders-observer": {"orders": ["crm"]},
                "prices": {"prices": ["warehouse"]},
            },
        ),
    ],
)
def test_each_form_lints_and_gives_each_set_a_pod_with_a_valid_configuration(
    helm, form, sets, tmp_path
):
    (values := tmp_path / "values.json").write_text(json.dumps(example(form)))
    run(helm, "lint", "--strict", CHART, "--values", values)
    objects = render(helm, example(form))
    assert [each["spec"]["replicas"] for each in objects["StatefulSet"].values()] == [1] * len(sets)
    assert {name: check_set(objects, name, tmp_path) for name in sets} == sets
    for each in objects["StatefulSet"].values():
        spec = each["spec"]["template"]["spec"]
        claims = [claim["metadata"] for claim in each["spec"].get("volumeClaimTemplates", [])]
        volumes = [volume["name"] for volume in spec["volumes"] + claims]
        mounts = [mount["name"] for mount in spec["containers"][0]["volumeMounts"]]
        assert sorted(mounts) == sorted(volumes)


def test_a_sidecar_shares_the_pod_of_its_receiver(helm):
    objects = render(helm, example("sidecar"))
    assert [c["name"] for c in pod(objects, "crm")["spec"]["containers"]] == ["tlsync", "importer"]
    assert set(objects) == {"ConfigMap", "Service", "StatefulSet"}


def test_a_sets_service_and_monitor_select_its_pod_alone(standalone):
    for name, service in standalone["Service"].items():
        monitor = standalone["PodMonitor"][name]["spec"]
        for selector in (service["spec"]["selector"], monitor["selector"]["matchLabels"]):
            assert [name] == [
                other
                for other, each in standalone["StatefulSet"].items()
                if selector.items() <= each["spec"]["template"]["metadata"]["labels"].items()
            ]
        (endpoint,) = monitor["podMetricsEndpoints"]
        labels = {each["targetLabel"]: each["replacement"] for each in endpoint["relabelings"]}
        assert labels == {"job": "sync/shop-tlsync", "instance": f"{name}.sync.svc:19638"}


def test_a_set_with_a_database_runs_two_replicas_on_two_nodes_and_needs_no_claim(helm, tmp_path):
    values = example("replicated")
    values["defaults"]["persistence"] = {"enabled": False}
    objects = render(helm, values)
    assert "StatefulSet" not in objects
    assert check_set(objects, "orders", tmp_path) == {"orders": ["crm"]}
    assert check_set(objects, "prices", tmp_path) == {"prices": ["warehouse"]}
    name = "shop-tlsync-orders"
    deployment, budget = (objects[k][name]["spec"] for k in ("Deployment", "PodDisruptionBudget"))
    assert (deployment["replicas"], budget["maxUnavailable"]) == (2, 1)
    assert deployment["strategy"]["rollingUpdate"]["maxUnavailable"] == 0
    spec = deployment["template"]["spec"]
    (spread,), (sidecar,) = spec["topologySpreadConstraints"], spec["containers"]
    assert spread["labelSelector"] == budget["selector"] == deployment["selector"]
    assert not [argument for argument in sidecar["args"] if argument.startswith("--state")]
    assert sidecar["env"][-1]["valueFrom"] == {"fieldRef": {"fieldPath": "status.podIP"}}
    advertised = sidecar["args"][-1].removeprefix("--advertise=")
    for ip in ("10.0.0.1", "fd00::1"):
        assert parse_address(advertised.replace("$(POD_IP)", ip)) == (ip, 19638)
    assert {each["name"] for each in sidecar["volumeMounts"]} == {
        v["name"] for v in spec["volumes"]
    }
    assert objects["Service"][name]["spec"]["publishNotReadyAddresses"] is False
    (endpoint,) = objects["PodMonitor"][name]["spec"]["podMetricsEndpoints"]
    assert endpoint["relabelings"][1:] == [
        {"targetLabel": "instance", "replacement": f"{name}.sync.svc:19638"},
        {"targetLabel": "replica", "sourceLabels": ["__meta_kubernetes_pod_name"]},
        {"action": "labeldrop", "regex": "pod"},
    ]


@pytest.mark.parametrize(
    ("given", "added"),
    [
        ("postgresql://tlsync@db:5432/tlsync", "?schema=sync_shop-tlsync-prices"),
        ("postgresql://db/tlsync?password=${PASSWORD}", "&schema=sync_shop-tlsync-prices"),
        ("postgresql://db/tlsync?schema=mine", ""),
    ],
)
def test_a_set_gets_a_schema_of_its_own_and_others_keep_their_file(helm, standalone, given, added):
    values = example("standalone")
    values["sets"]["prices"]["config"]["state"] = given
    objects = render(helm, values)
    assert yaml.safe_load(config(objects, "prices"))["state"] == given + added
    assert list(objects["Deployment"]) == ["shop-tlsync-prices"]
    assert pod(objects, "orders") == pod(standalone, "orders")


def test_only_the_set_that_brakes_may_scale_and_only_its_workload(helm):
    values = example("standalone")
    receiver(values, "orders")["brakes"][0]["kubernetes"]["namespace"] = "crm"
    objects = render(helm, values)
    (role,), (binding,) = objects["Role"].values(), objects["RoleBinding"].values()
    assert role["rules"] == [
        {
            "apiGroups": ["apps"],
            "resources": ["deployments/scale"],
            "resourceNames": ["crm-importer"],
            "verbs": ["get", "patch"],
        }
    ]
    assert role["metadata"]["namespace"] == binding["metadata"]["namespace"] == "crm"
    assert binding["roleRef"]["name"] == role["metadata"]["name"]
    (account,) = objects["ServiceAccount"]
    assert binding["subjects"] == [{"kind": "ServiceAccount", "name": account, "namespace": "sync"}]
    assert pod(objects, "orders")["spec"]["serviceAccountName"] == account
    assert pod(objects, "orders-observer")["spec"]["automountServiceAccountToken"] is False


def test_probes_and_scrapes_follow_tls(helm):
    values = example("standalone")
    values["defaults"]["scheme"] = "https"
    values["sets"]["prices"]["probe"] = "tcp"
    values["podMonitor"]["endpoint"] = {"tlsConfig": {"serverName": "tlsync"}}
    objects = render(helm, values)
    orders, prices = (pod(objects, name)["spec"]["containers"][0] for name in ("orders", "prices"))
    for probe, path in {"startup": "/livez", "liveness": "/livez", "readiness": "/readyz"}.items():
        expected = {"path": path, "port": "tlsync", "scheme": "HTTPS"}
        assert orders[f"{probe}Probe"]["httpGet"] == expected
        assert prices[f"{probe}Probe"]["tcpSocket"] == {"port": "tlsync"}
    (endpoint,) = objects["PodMonitor"]["shop-tlsync-orders"]["spec"]["podMetricsEndpoints"]
    assert (endpoint["scheme"], endpoint["tlsConfig"]) == ("https", {"serverName": "tlsync"})


def test_links_go_to_a_sets_service_unless_it_has_an_external_url(helm):
    values = example("standalone")
    values["defaults"]["scheme"] = "https"
    values["sets"]["prices"]["config"]["external_url"] = "https://ops.example.com/prices"
    objects = render(helm, values)
    urls = [yaml.safe_load(config(objects, name))["external_url"] for name in ("orders", "prices")]
    assert urls == ["https://shop-tlsync-orders.sync.svc:19638", "https://ops.example.com/prices"]


def test_a_change_restarts_only_its_own_set_and_arrives_as_written(helm, standalone, tmp_path):
    values = example("standalone")
    name = '{{ .Release.Name }}: "0123" #'
    values["sets"]["prices"]["config"]["streams"][0] |= {"name": name, "journal_limit": 50_000_000}
    changed = render(helm, values)
    assert check_set(changed, "prices", tmp_path) == {name: ["warehouse"]}
    assert pod(changed, "prices") != pod(standalone, "prices")
    assert pod(changed, "orders") == pod(standalone, "orders")


def test_the_rules_and_dashboards_pass_through_helm_unchanged(standalone, tmp_path):
    spec = standalone["PrometheusRule"]["shop-tlsync"]["spec"]
    files = sorted((ROOT / "alerts/rules").glob("*.yml"))
    groups = [group for file in files for group in yaml.safe_load(file.read_text())["groups"]]
    assert spec["groups"] == [{"interval": "5s"} | group for group in groups]
    (rules := tmp_path / "rules.yml").write_text(yaml.safe_dump(spec))
    run("promtool", "check", "rules", "--lint-fatal", rules)
    assert {
        name: text
        for each in standalone["ConfigMap"].values()
        if each["metadata"]["labels"].get("grafana_dashboard") == "1"
        for name, text in each["data"].items()
    } == {f"tlsync-{file.name}": file.read_text() for file in ROOT.glob("dashboards/*.json")}


def test_the_freshness_objective_can_be_set(helm):
    values = example("standalone")
    values["prometheusRule"]["freshnessObjective"] = 0.995
    groups = render(helm, values)["PrometheusRule"]["shop-tlsync"]["spec"]["groups"]
    exprs = {rule.get("record"): rule["expr"] for group in groups for rule in group["rules"]}
    assert [name for name, expr in exprs.items() if expr == "vector(0.995)"] == [
        "tlsync:freshness_objective:ratio"
    ]


def test_a_packaged_chart_holds_rules_and_dashboards_that_were_added_later(helm, tmp_path):
    for folder in ("alerts", "dashboards", "deploy/helm"):
        skipped = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / folder, tmp_path / folder, symlinks=True, ignore=skipped)
    group = {"name": "later", "interval": "1m", "rules": [{"record": "one", "expr": "1"}]}
    (tmp_path / "alerts/rules/later.yml").write_text(yaml.safe_dump({"groups": [group]}))
    (tmp_path / "dashboards/later.json").write_text("{}")
    run(helm, "package", "deploy/helm/tlsync", cwd=tmp_path)
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    package = tmp_path / f"tlsync-{version}.tgz"
    objects = render(helm, example("standalone"), package)
    assert group in objects["PrometheusRule"]["shop-tlsync"]["spec"]["groups"]
    assert "shop-tlsync-dashboard-later" in objects["ConfigMap"]
    assert pod(objects, "orders")["spec"]["containers"][0]["image"] == f"tlsync:{version}"
    with tarfile.open(package) as archive:
        assert [name for name in archive.getnames() if name.endswith(".py")] == []


def scale(workload):
    return [{"kubernetes": {"workload": workload}}]


def in_set(name, **keys):
    return lambda values: values["sets"][name].update(keys)


def in_receiver(name, **keys):
    return lambda values: receiver(values, name).update(keys)


def with_state(url, **keys):
    def change(values):
        values["defaults"].update(keys)
        values["defaults"]["config"]["state"] = url

    return change


REFUSALS = {
    "image.repository is required": lambda values: values.pop("image"),
    "sets is empty": lambda values: values.pop("sets"),
    "config.streams is required": in_set("prices", config={}),
    "leave it out of config": lambda values: values["defaults"]["config"].update(listen=":1"),
    "must begin with postgresql://": with_state("a.db"),
    "write its password as": with_state("postgresql://tlsync:hunter2@db/tlsync"),
    "goes into a ConfigMap": with_state("postgresql://db/tlsync?user=tlsync&password=hunter2"),
    "the same database and schema": with_state("postgresql://db/tlsync?schema=shop"),
    "run the receiver beside them twice": with_state("postgresql://db", beside=[{"name": "crm"}]),
    "leave vault.size out": with_state("postgresql://db", vault={"size": "1Gi"}),
    "the same external_url": lambda values: values["defaults"]["config"].update(
        external_url="http://a"
    ),
    "persistense": in_set("prices", persistense={}),
    "accessMode": in_set("prices", persistence={"accessMode": "ReadWriteMany"}),
    "longer than the 52": lambda values: values["sets"].update({"a" * 50: {}}),
    "persistence must be enabled": in_set("orders", persistence={"enabled": False}),
    "orders/crm can be stopped": in_receiver("orders-observer", stop_on_gap=True),
    "is for the standalone form": in_set("orders", beside=[{"name": "importer"}]),
    "needs the chart's service account": in_set("orders", podSpec={"serviceAccountName": "crm"}),
    "give containers under beside": in_set("prices", podSpec={"containers": []}),
    "others may only observe": lambda values: values["sets"].update(twin=values["sets"]["orders"]),
    "would start both": in_receiver("prices", brakes=scale("Deployment/crm-importer")),
    "must be deployment/NAME": in_receiver("prices", brakes=scale("pod/warehouse")),
    "is another topic": in_set("prices", config={"streams": [{"name": "orders", "topic": "b"}]}),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_refuses_values_that_would_not_work(helm, cause):
    values = example("standalone")
    REFUSALS[cause](values)
    done = subprocess.run(
        template_command(helm), input=json.dumps(values), capture_output=True, text=True, timeout=60
    )
    assert done.returncode == 1
    assert cause in done.stderr
    assert "hunter2" not in done.stderr


def test_a_vault_gets_a_volume_of_its_own_beside_the_state(helm):
    values = example("standalone")
    own = values["sets"]["prices"]
    own["config"]["streams"][0]["vault"], own["vault"] = {"max_bytes": "10GiB"}, {"size": "11Gi"}
    objects = render(helm, values)
    claims = objects["StatefulSet"]["shop-tlsync-prices"]["spec"]["volumeClaimTemplates"]
    assert claims[1]["spec"]["resources"]["requests"] == {"storage": "11Gi"}
    sidecar = pod(objects, "prices")["spec"]["containers"][0]
    mounts = {each["name"]: each["mountPath"] for each in sidecar["volumeMounts"]}
    assert (
        f"--state={mounts[claims[1]['metadata']['name']].removesuffix('-vault')}" in sidecar["args"]
    )
