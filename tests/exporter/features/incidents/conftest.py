import pytest

from tests.support.incidents import IncidentWorld


@pytest.fixture
def start(tmp_path):
    """Starts a world, by default with a state file."""
    worlds = []

    def start(stream=None, state=tmp_path / "state.db"):
        worlds.append(IncidentWorld(state, stream))
        return worlds[-1]

    yield start
    for world in worlds:
        world.kill()
