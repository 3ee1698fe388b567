import json
import shutil

import pytest
import yaml

from exporter import bundled_files
from tests.deploy.tools import tlsync
from tests.support import ROOT
from tests.support.process import run

RULES = "alerts/rules/gaps.yml"


def init(folder, *flags):
    result = tlsync("init", folder, "--json", *flags)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.mark.parametrize("pattern", bundled_files.PATTERNS)
def test_writes_the_checkouts_own_files(pattern, tmp_path):
    init(tmp_path / "new/folder")
    written = {file.name: file.read_bytes() for file in (tmp_path / "new/folder").glob(pattern)}
    assert written
    assert written == {file.name: file.read_bytes() for file in ROOT.glob(pattern)}


def test_the_written_files_find_each_other(tmp_path):
    init(tmp_path)
    checked = run("promtool", "check", "config", tmp_path / "alerts/prometheus.yml")
    files = list(tmp_path.glob("alerts/rules/*"))
    assert f"{len(files)} rule files found" in checked
    groups = [group for file in files for group in yaml.safe_load(file.read_text())["groups"]]
    alerts = [rule for group in groups for rule in group["rules"] if "alert" in rule]
    for page in {alert["annotations"]["runbook"].partition("#")[0] for alert in alerts}:
        assert (tmp_path / page).is_file()


def test_keeps_a_changed_file_unless_forced(tmp_path):
    everything = init(tmp_path)["written"]
    (tmp_path / RULES).write_text("mine")
    (tmp_path / "alerts/rules/own.yml").write_text("mine too")
    (tmp_path / "alerts/prometheus.yml").unlink()
    again = init(tmp_path)
    assert (again["written"], again["kept"]) == (["alerts/prometheus.yml"], [RULES])
    assert len(again["unchanged"]) == len(everything) - 2
    assert f"were kept. --force replaces them.\n\n  {RULES}" in tlsync("init", tmp_path).stdout
    assert (tmp_path / RULES).read_text() == "mine"
    assert init(tmp_path, "--force")["written"] == [RULES]
    assert (tmp_path / RULES).read_bytes() == (ROOT / RULES).read_bytes()
    assert (tmp_path / "alerts/rules/own.yml").read_text() == "mine too"


def test_a_file_saved_on_windows_is_not_a_change(tmp_path):
    init(tmp_path)
    (tmp_path / RULES).write_text((ROOT / RULES).read_text(), "utf-8-sig", newline="\r\n")
    assert RULES in init(tmp_path)["unchanged"]


def test_keeps_a_link_whose_target_is_missing(tmp_path):
    (tmp_path / "alerts/rules").mkdir(parents=True)
    (tmp_path / RULES).symlink_to(tmp_path / "unmounted")
    assert init(tmp_path)["kept"] == [RULES]
    assert (tmp_path / RULES).is_symlink()


def test_names_the_file_that_cannot_be_written(tmp_path):
    init(tmp_path)
    shutil.rmtree(tmp_path / "dashboards")
    (tmp_path / "dashboards").write_text("mine")
    result = tlsync("init", tmp_path, "--force")
    assert result.exit_code == 2
    assert f"{tmp_path}/dashboards/changes.json cannot be written" in result.stderr
    assert (tmp_path / "dashboards").read_text() == "mine"
