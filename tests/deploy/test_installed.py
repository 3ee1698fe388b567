"""The program as it is shipped: installed outside the checkout, with nothing of the tests'."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from exporter import bundled_files
from exporter.demo.pipeline import DemoBroker
from tests.support import ROOT
from tests.support.certificates import self_signed
from tests.support.ports import free_port
from tests.support.process import Process, run
from tests.support.waiting import wait_for
from tests.support.web import request

pytestmark = pytest.mark.server  # These build wheels and download their dependencies.

# Put the tests' Python first on PATH, as the Dockerfile's install step runs `python`.
ENV = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def assert_init_writes_the_checkouts_files(program, folder):
    written = json.loads(run(program, "init", folder, "--json", cwd=folder.parent))["written"]
    assert {name: (folder / name).read_bytes() for name in written} == {
        name: path.read_bytes() for name, path in bundled_files.files().items()
    }


def test_a_wheel_built_from_the_sdist_runs_init_and_the_demo(tmp_path):
    run(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    pip = [sys.executable, "-m", "pip", "--python", tmp_path / "venv/bin/python"]
    run(*pip, "install", "--no-compile", "--constraint", ROOT / "constraints.txt", wheel)
    program = tmp_path / "venv/bin/tlsync"
    assert_init_writes_the_checkouts_files(program, tmp_path / "written")

    address = f"127.0.0.1:{free_port()}"
    url = f"http://{address}"
    with Process(tmp_path / "demo", [program, "demo", "--listen", address, "--pace=20"]) as demo:
        wait_for(
            lambda: request(f"{url}/api/v1/gaps").json()["gaps"], ignoring=[OSError], timeout=120
        )
        page = request(f"{url}/")
        assert page.code == 200
        assets = re.findall(r'(?:src|href)="/?([^":#]+\.(?:js|css))"', page.text)
        assert {request(f"{url}/{asset}").code for asset in assets} == {200}
        assert demo.stop() == 0
    (installed,) = tmp_path.glob("venv/lib/*/site-packages/exporter/api")
    assert files_in(installed) == files_in(ROOT / "exporter/api")


def files_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {path.relative_to(folder) for path in files}


def instruction(name):
    """The Dockerfile's first of that name."""
    text = (ROOT / "Dockerfile").read_text().replace("\\\n", " ")
    return re.search(f"^{name} (.*)", text, re.MULTILINE)[1]


def copy_build_context(context):
    patterns = re.findall("^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    for source in (path for pattern in patterns for path in ROOT.glob(pattern)):
        target = context / source.relative_to(ROOT)
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__", "helm"))
        else:
            shutil.copy(source, target)


def test_the_dockerfiles_install_step_gives_a_sidecar_that_passes_its_health_check(tmp_path):
    context, prefix = tmp_path / "context", tmp_path / "opt"
    copy_build_context(context)
    step = instruction("RUN").replace("/opt/tlsync", shlex.quote(str(prefix)))
    run("sh", "-c", step, cwd=context, env=ENV | {"PIP_COMPILE": "0"})
    shutil.rmtree(context)
    run(prefix / "bin/python", "-c", "import psycopg", cwd=tmp_path)
    assert_init_writes_the_checkouts_files(prefix / "bin/tlsync", tmp_path / "written")

    address, config = f"127.0.0.1:{free_port()}", tmp_path / "tlsync.yml"
    here = {"/etc/tlsync/tlsync.yml": config, ":19638": address}
    words = json.loads(instruction("ENTRYPOINT")) + json.loads(instruction("CMD"))
    env = {"PATH": str(prefix / "bin")}
    self_signed(tmp_path)
    (web := tmp_path / "web.yml").write_text(
        "tls_server_config: {cert_file: cert.pem, key_file: key.pem}"
    )

    def health():
        check = json.loads(instruction("HEALTHCHECK").partition(" CMD ")[2])
        return subprocess.run(check, env=env, capture_output=True, timeout=60).returncode

    with closing(DemoBroker()) as broker:
        minimal = (ROOT / "deploy/examples/minimal.yml").read_text()
        for scheme, more in {"http": "", "https": f"web_config: {web}"}.items():
            config.write_text(minimal.replace("localhost:9092", broker.address) + more)
            env["TLSYNC_LIVEZ"] = f"{scheme}://{address}/livez"
            with Process(tmp_path / "volume", [here.get(w, w) for w in words], env=env) as sidecar:
                wait_for(health, equals=0, timeout=120)
                assert sidecar.stop() == 0
            assert health() == 1
    assert (tmp_path / "volume/tlsync.db").is_file()
