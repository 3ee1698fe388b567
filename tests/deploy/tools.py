"""What the tests of the deployment files share."""

import json
import re

import yaml
from click.testing import CliRunner

from exporter.cli import main
from tests.support import ROOT
from tests.support.process import run

CHART = ROOT / "deploy/helm/tlsync"


def tlsync(*arguments, env=None):
    return CliRunner().invoke(main, list(map(str, arguments)), env=env, catch_exceptions=False)


def with_secrets(config, folder):
    """The text of a configuration, with its token files made in this folder."""

    def make(match):
        (folder / match[1]).write_text(f"token-of-{match[1]}")
        return str(folder / match[1])

    return re.sub(r"/run/secrets/(?:tlsync/)?(\w+)", make, config)


def check_config(config, folder, environment=()):
    """Assert that it is valid, with no warning, and return its streams with their receivers.

    `environment` has the names of the variables that its deployment sets.
    """
    (file := folder / "checked.yml").write_text(with_secrets(config, folder))
    variables = dict.fromkeys(re.findall(r"\$\{(\w+)\}", config), "secret")
    variables["TLSYNC_TOKEN"] = "secret" if "TLSYNC_TOKEN" in environment else None
    result = json.loads(tlsync("check-config", file, "--json", env=variables).stdout)
    assert result["errors"] == result["warnings"] == []
    return result["streams"]


def example(form):
    values = yaml.safe_load((CHART / f"examples/{form}.yaml").read_text())
    return values | {"image": {"repository": "tlsync"}}


def template_command(helm, chart=CHART):
    return [helm, "template", "shop", chart, "--namespace=sync", "--values=-"]


def render(helm, values, chart=CHART):
    """Render the chart, and return its objects by kind and name."""
    objects = {}
    for each in yaml.safe_load_all(run(*template_command(helm, chart), input=json.dumps(values))):
        own = objects.setdefault(each["kind"], {})
        assert own.setdefault(each["metadata"]["name"], each) is each
    return objects
