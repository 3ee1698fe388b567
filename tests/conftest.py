"""Settings for all tests, and the rule for what `make check` leaves out."""

import gc
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("tests.support")

# The same examples on every run, and no deadline, which a busy machine would miss.
settings.register_profile("repeatable", derandomize=True, deadline=None)
settings.load_profile("repeatable")

INTEGRATION = Path(__file__).parent / "integration"
SERVER_FIXTURES = {"kafka", "secure_kafka", "postgres", "helm", "compose", "browser"}
SERVER_PROGRAMS = {
    *("java", "javac", "initdb", "postgres"),
    *("prometheus", "promtool", "prometheus-alertmanager", "alertmanager", "amtool"),
}


def pytest_addoption(parser):
    parser.addoption(
        "--no-servers",
        action="store_true",
        help="Leave out tests marked `server`, and skip any other that starts a server's program.",
    )


def pytest_configure(config):
    if config.getoption("no_servers"):
        sys.addaudithook(skip_at_server_program)


@pytest.hookimpl(tryfirst=True)  # Before pytest applies `-m`.
def pytest_collection_modifyitems(config, items):
    for item in items:
        if needs_server(item):
            item.add_marker("server")
    if config.getoption("no_servers"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("server")])
        items[:] = [item for item in items if not item.get_closest_marker("server")]


def pytest_collection_finish():
    gc.freeze()  # Or each full collection of garbage would walk every module that a test imports.


@pytest.fixture
def sample(request):
    """Cuts a series of trials to its first fifth for `make check`. `make test` plays them all."""
    is_short = request.config.getoption("no_servers")
    return lambda trials: trials[: len(trials) // 5] if is_short else trials


@pytest.fixture(scope="session")
def postgres():
    from tests.support.postgres import Postgres  # Only now, so that its assertions are rewritten.

    with Postgres() as postgres:
        yield postgres


@pytest.fixture(scope="module")
def browser():
    from tests.support.browser import chromium

    with chromium() as browser:
        yield browser


@pytest.fixture(params=["file", pytest.param("postgres", marks=pytest.mark.server)])
def state(request, tmp_path):
    """Each place for a state in turn, empty."""
    from tests.support.states import InFile, InPostgres

    if request.param == "file":
        return InFile(tmp_path)
    return InPostgres(request.getfixturevalue("postgres"))


def needs_server(item):
    return INTEGRATION in item.path.parents or not SERVER_FIXTURES.isdisjoint(item.fixturenames)


def skip_at_server_program(event, arguments):
    """An audit hook. Which programs a test starts is not known until it runs."""
    if event == "subprocess.Popen":
        program = Path(arguments[0]).name
        if program in SERVER_PROGRAMS or (program == "openssl" and not shutil.which(program)):
            pytest.skip(f"Needs {program}. `make test` runs it.")
