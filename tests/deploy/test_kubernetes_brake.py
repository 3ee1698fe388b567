from contextlib import closing

import pytest
import yaml

from exporter.brakes.base import BrakeError
from exporter.brakes.kubernetes import KubernetesBrake
from exporter.config.brakes import KubernetesConfig
from exporter.demo.pipeline import DemoBroker
from tests.deploy.kubernetes_api import KubernetesApi
from tests.deploy.tools import example, render, tlsync, with_secrets
from tests.support.certificates import self_signed
from tests.support.sidecar import TOKEN, Sidecar
from tests.support.waiting import wait_for

CRM = ("sync", "deployments", "crm-importer")


@pytest.fixture
def api(tmp_path, monkeypatch):
    with KubernetesApi(tmp_path / "account") as api:
        api.replicas[CRM] = 2
        for name, value in api.env.items():
            monkeypatch.setenv(name, value)
        yield api


def brake_on(api, workload="deployment/crm-importer", **keys):
    config = KubernetesConfig(workload=workload, service_account=api.service_account, **keys)
    return KubernetesBrake(config)


def test_scales_to_zero_and_back_while_the_token_rotates(api):
    brake = brake_on(api, replicas=2)
    brake.check()
    assert (brake.is_engaged(), api.replicas[CRM]) == (False, 2)
    brake.engage()
    assert (brake.is_engaged(), api.replicas[CRM]) == (True, 0)
    api.rotate("second-token")
    brake.release()
    assert api.replicas[CRM] == 2


def test_keeps_a_size_that_someone_gave_during_the_stop(api):
    brake = brake_on(api)
    brake.engage()
    api.replicas[CRM] = 5
    brake.release()
    assert api.replicas[CRM] == 5


def test_scales_a_stateful_set_in_another_namespace_however_it_is_spelt(api):
    api.replicas["shop", "statefulsets", "crm"] = 1
    brake_on(api, " StatefulSet/crm", namespace="Shop ").engage()
    assert api.replicas == {CRM: 2, ("shop", "statefulsets", "crm"): 0}


@pytest.mark.parametrize(
    ("break_setup", "cause"),
    [
        (lambda api: api.verbs.remove("patch"), "crm-importer in sync .* needs get and patch"),
        (lambda api: api.verbs.remove("get"), "needs get and patch"),
        (lambda api: api.replicas.clear(), "does not exist"),
        (lambda api: setattr(api, "token", "another"), "token is not accepted"),
        (lambda api: (api.service_account / "token").unlink(), "token cannot be read"),
        (lambda api: (api.service_account / "ca.crt").unlink(), "must mount its service account"),
        (
            lambda api: self_signed(api.service_account)[0].rename(api.service_account / "ca.crt"),
            "certificate verify failed",
        ),
    ],
)
def test_check_reports_why_engaging_would_fail(api, break_setup, cause):
    break_setup(api)
    with pytest.raises(BrakeError, match=cause) as error:
        brake_on(api).check()
    assert "first-token" not in str(error.value)


def test_says_when_it_is_not_in_a_pod(api, monkeypatch):
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST")
    with pytest.raises(BrakeError, match="not in a pod"):
        brake_on(api).engage()


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"workload": "crm"}, "workload: must be deployment/NAME or statefulset/NAME"),
        ({"workload": "deployment/crm/status"}, "workload: must be deployment/NAME"),
        ({"workload": "deployment/crm", "namespace": "a/b"}, "namespace: must be the name of"),
        ({"workload": "deployment/crm", "replicas": 0}, "replicas: must be greater than or equal"),
    ],
)
def test_refuses_keys_that_cannot_work(tmp_path, keys, cause):
    receiver = {"name": "crm", "brakes": [{"kubernetes": keys}]}
    file = tmp_path / "tlsync.yml"
    file.write_text(yaml.safe_dump({"streams": [{"name": "orders", "receivers": [receiver]}]}))
    result = tlsync("check-config", file)
    assert result.exit_code == 2
    assert cause in result.stderr


def test_the_charts_configuration_and_role_stop_and_resume_across_a_restart(helm, api, tmp_path):
    objects = render(helm, example("standalone"))
    ((rule,),) = [role["rules"] for role in objects["Role"].values()]
    api.verbs = rule["verbs"]
    text = objects["ConfigMap"]["shop-tlsync-orders"]["data"]["tlsync.yml"]
    config = yaml.safe_load(with_secrets(text, tmp_path))
    (brake,) = config["streams"][0]["receivers"][0]["brakes"]
    brake["kubernetes"]["service_account"] = str(api.service_account)
    with closing(DemoBroker()) as broker:
        config["kafka"]["bootstrap.servers"] = broker.address
        with Sidecar(tmp_path / "sidecar", config) as sidecar:

            def command(action):
                flags = ["--url", sidecar.url]
                result = tlsync(action, "orders", "crm", *flags, env={"TLSYNC_TOKEN": TOKEN})
                assert result.exit_code == 0, result.output

            command("stop")
            wait_for(lambda: api.replicas[CRM], equals=0)
            sidecar.restart()
            sidecar.settle()
            assert api.replicas[CRM] == 0
            command("resume")
            wait_for(lambda: api.replicas[CRM], equals=1)
