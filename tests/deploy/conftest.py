"""helm and docker compose, which Debian lacks. Without one, its tests skip, but fail in CI."""

import os
import shutil
import subprocess

import pytest

from tests.support import ROOT

FETCHED = ROOT / ".cache/deploy/bin"  # `make test` puts both here if it finds micromamba.


@pytest.fixture(scope="session")
def helm():
    """The path of helm."""
    return shutil.which("helm", path=FETCHED) or shutil.which("helm") or missing("helm")


@pytest.fixture(scope="session")
def compose():
    """The command that runs docker compose, as a list."""
    if fetched := shutil.which("docker-compose", path=FETCHED):
        return [fetched]
    if shutil.which("docker"):
        version = subprocess.run(["docker", "compose", "version"], capture_output=True, timeout=60)
        if version.returncode == 0:
            return ["docker", "compose"]
    return missing("docker compose")


def missing(program):
    reason = f"Install {program}, or install micromamba so that `make test` can fetch it."
    if os.environ.get("CI", "").lower() in ("", "0", "false"):
        pytest.skip(reason)
    pytest.fail(f"CI must run the tests that need {program}. {reason}", pytrace=False)
