import pytest
from structlog.testing import capture_logs

from tests.support.engine import quick_turns


@pytest.fixture(autouse=True)
def _quick():
    with quick_turns(), capture_logs():  # Printing a traceback would take seconds.
        yield


@pytest.fixture
def state_file(tmp_path):
    return tmp_path / "state.db"
