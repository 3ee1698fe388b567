"""A configuration that can stop a receiver and never resume it."""

import json

import pytest

from tests.deploy.tools import tlsync

STREAM = "streams: [{name: orders, receivers: [{name: crm}]}]"
STOP_ON_GAP = "streams: [{name: orders, receivers: [{name: crm, stop_on_gap: true}]}]"
BRAKE = "{command: {stop: ['true'], resume: ['true']}}"
STOPPERS = {
    "stop_on_gap": STOP_ON_GAP,
    "the token am": f"{STREAM}\ntokens: [{{name: am, file: token, may: [report, stop]}}]",
    "the token any": "discover: [{topics: .*}]\ntokens: [{name: any, file: token, may: [STOP]}]",
    "an automatic repair that fails": "streams: [{name: orders, vault: {max_bytes: 1MB},"
    " repair: {automatic: true}, receivers: [{name: crm}]}]",
}


@pytest.fixture
def check(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TLSYNC_TOKEN", raising=False)
    (tmp_path / "token").write_text("secret")

    def check(text, *flags, token=None):
        (tmp_path / "tlsync.yml").write_text(text)
        result = tlsync("check-config", "tlsync.yml", *flags, env={"TLSYNC_TOKEN": token})
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout) if "--json" in flags else result

    return check


@pytest.mark.parametrize("stopper", STOPPERS)
def test_each_way_to_stop_is_a_warning(check, stopper):
    (warning,) = check(STOPPERS[stopper], "--json")["warnings"]
    assert f"stopped by {stopper}, and no token may resume it" in warning
    assert check(STOPPERS[stopper], "--no-secrets", token=" ").stderr == f"Warning: {warning}\n"


@pytest.mark.parametrize(
    "text",
    [
        f"streams: [{{name: orders, receivers: [{{name: crm, brakes: [{BRAKE}]}}]}}]",
        f"{STREAM}\ntokens: [{{name: crm, file: token, may: [report]}}]",
        f"{STOP_ON_GAP}\ntokens: [{{name: me, file: token, may: [operate]}}]",
    ],
)
def test_no_warning_where_nothing_stops_or_someone_may_resume(check, text):
    assert check(text).stderr == ""


def test_a_token_in_the_checks_own_environment_leaves_a_reminder(check):
    result = check(STOP_ON_GAP, "--json", token="secret")
    assert result["warnings"] == []
    assert "the sidecar needs it too" in result["notes"][0]
