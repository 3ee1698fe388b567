"""`tlsync state copy`, between files and PostgreSQL."""

import json
from contextlib import closing

import pytest
from click.testing import CliRunner

from exporter.cli import main
from exporter.features.vault.history import read_history
from exporter.features.vault.location import vault_location
from exporter.features.vault.records import VaultPosition
from exporter.features.vault.settings import VaultSettings
from exporter.features.vault.store import LAST_OFFSET, Generation, opened
from exporter.model.lease import Lease
from exporter.storage.postgres.state import PostgresState
from tests.exporter.features.vault.test_store import KEY, block
from tests.exporter.storage import cases
from tests.exporter.storage.cases import CASES, SteppedSidecar
from tests.exporter.storage.test_released_formats import answers, config_of
from tests.support import state_files
from tests.support.states import InPostgres


@pytest.fixture
def database(postgres):
    return InPostgres(postgres)


def copy(source, target, *options, status=0):
    result = CliRunner().invoke(main, ["state", "copy", str(source), str(target), *options])
    assert result.exit_code == status, (result.output, result.exception)
    return result.output


@pytest.mark.parametrize("case", CASES)
def test_a_released_file_shows_the_same_in_postgres_and_back(case, database, tmp_path, monkeypatch):
    monkeypatch.setattr("exporter.runtime.engine.MAX_DISCOVERY_WAIT", -1)  # No discovery runs here.
    recording = cases.recording_of(case)
    config, file = config_of(case, recording, tmp_path), cases.unpack(case, tmp_path / "old.db")
    before = file.read_bytes()

    copy(file, database.url)
    copy(database.url, tmp_path / "back.db")

    def shown(state):
        with closing(SteppedSidecar(config, state, recording["now"])) as sidecar:
            sidecar.engine.turn()
            return answers(sidecar.client)

    assert file.read_bytes() == before
    assert list(tmp_path.glob("old.db*")) == [file]
    with database.store() as leader:
        in_postgres = shown(PostgresState(database.location, Lease(leader.lease.term)))
    expected = shown(file)
    assert expected["status"]["streams"] and expected["status"]["storage_problem"] is None
    assert in_postgres == expected
    assert shown(tmp_path / "back.db") == expected


def test_what_a_killed_sidecar_left_in_its_log_is_copied_too(database, tmp_path):
    state_files.write_good(file := tmp_path / "old.db")
    state_files.execute_and_die(file, "UPDATE parts SET stream = 'books'")
    before = state_files.contents(file)

    assert json.loads(copy(file, database.url, "--json"))["streams"] == ["books"]
    assert state_files.contents(file) == before


def vault_of(state, folder=None):
    return VaultSettings(vault_location(state, "orders", folder), 10**6, keep=60, secret=KEY)


def write_with_vault(file, folder=None):
    state_files.write_good(file)
    blocks = [block(0, 5), block(5, 10)]
    with opened(vault_of(file, folder), create=True) as vault:
        vault.begin_generation(0, Generation(1, "topic", 0, LAST_OFFSET, 0, 7), LAST_OFFSET)
        vault.append(blocks)
        vault.mark_needed({0: VaultPosition(1, 5)}, now=100)
        vault.set_unfinished_replay({0: VaultPosition(1, 5)})
    return [record for each in blocks for record in each.records]


def test_an_encrypted_vault_goes_along_with_no_key(database, tmp_path):
    records = write_with_vault(tmp_path / "old.db", tmp_path / "vaults")

    said = copy(tmp_path / "old.db", database.url, "--vault-folder", tmp_path / "vaults", "--json")
    assert json.loads(said) == {"streams": ["orders"], "vault_records": {"orders": 10}}
    assert "Copied 1 stream and 1 vault to" in copy(database.url, tmp_path / "back.db")

    for state in (database.location, tmp_path / "back.db"):
        with opened(vault_of(state)) as vault:
            held = read_history(vault, 0, VaultPosition(1, 0), VaultPosition(1, 10))
            assert [record for _, record in held] == records
            assert vault.generations(0) == [Generation(1, "topic", 0, LAST_OFFSET, 10, 7)]
            assert vault.unfinished_replay == {0: VaultPosition(1, 5)}
            vault.expire(now=1_000)
            assert vault.records == 5


def test_nothing_is_overwritten_and_nothing_in_use_is_copied(state, tmp_path):
    place, file = getattr(state, "url", state.location), tmp_path / "other.db"
    assert "The state " in copy(place, file, status=2) and not file.exists()
    state_files.write_good(file)
    with state.store() as store:
        store.open()
        assert state_files.save(store, gaps_opened=9)
        assert "stop its sidecars first" in copy(place, tmp_path / "new.db", status=2)
    before = state.contents()

    assert "already" in copy(file, place, status=2)

    assert state.contents() == before


def test_a_copy_that_fails_leaves_nothing_behind_and_can_be_repeated(database, tmp_path):
    write_with_vault(file := tmp_path / "old.db")
    with database.store():
        pass  # It makes the tables.

    with database.full_disk("parts"):
        assert "its disk is full" in copy(file, database.url, status=2)

    assert not vault_of(database.location).location.exists()
    assert "1 vault" in copy(file, database.url)


def test_a_password_is_never_shown(tmp_path):
    state_files.write_good(file := tmp_path / "old.db")
    for url in ("postgresql://tl:s3cret@127.0.0.1:1/ops", "mysql://tl:s3cret@127.0.0.1:1/ops"):
        assert "s3cret" not in copy(file, url, status=2)
