"""`tlsync init --config`. tests/integration/test_init.py runs what it writes."""

import json
import shlex
from pathlib import Path

import bcrypt
import pytest
import yaml

from exporter import config
from tests.deploy.tools import tlsync
from tests.support import ROOT
from tests.support.certificates import Authority
from tests.support.process import run

STREAMS = "streams:\n  - name: orders\n    receivers: [{name: crm}]\n"
REPLICATED = f"state: postgresql://tlsync:${{ABSENT}}@db/tlsync?schema=a%22b\n{STREAMS}"
OWN = "{name: crm, file: crm-token, may: [report]}"
DIR = Path("my monitoring")
COPY = DIR / "tlsync.with-tokens.yml"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("crm-token").write_text("secret")


def attempt(text, *flags, folder=DIR):
    content = text if isinstance(text, bytes) else text.encode()
    Path("tlsync.yml").write_bytes(content)
    result = tlsync("init", folder, "--config", "tlsync.yml", *flags)
    assert Path("tlsync.yml").read_bytes() == content
    return result


def init(text, *flags, **options):
    result = attempt(text, "--json", *flags, **options)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def refusal(text, *flags, **options):
    result = attempt(text, *flags, **options)
    assert result.exit_code == 2, result.output
    assert not DIR.exists()
    return result.stderr


def written(name):
    return yaml.safe_load((DIR / name).read_text())


def job():
    (job,) = written("prometheus.yml")["scrape_configs"]
    return job


def hooks():
    return written("alertmanager.yml")["receivers"][0]["webhook_configs"]


def receivers_of_a_gap(instance):
    labels = ["action=stop-receiver", "severity=critical", f"instance={json.dumps(instance)}"]
    file = f"--config.file={DIR / 'alertmanager.yml'}"
    return run("amtool", "config", "routes", "test", file, *labels).strip().split(",")


def test_both_programs_accept_their_files_and_a_gap_goes_to_the_stop_and_the_pager():
    init(STREAMS)
    rules = len(list(ROOT.glob("alerts/rules/*.yml")))
    assert f"{rules} rule files found" in run("promtool", "check", "config", DIR / "prometheus.yml")
    run("amtool", "check-config", DIR / "alertmanager.yml")
    assert receivers_of_a_gap("127.0.0.1:19638") == ["stop-127.0.0.1:19638", "pager"]
    assert receivers_of_a_gap("127.0.0.1:19639") == ["pager"]


def test_all_but_the_stop_comes_from_the_example_and_notifies_no_one():
    init(STREAMS)
    own, example = written("alertmanager.yml"), written("alerts/alertmanager.yml")
    assert own["inhibit_rules"] == example["inhibit_rules"]
    assert own["route"]["routes"][1:] == example["route"]["routes"][3:]
    assert own["receivers"][1:] == [{"name": "pager"}, {"name": "tickets"}]


@pytest.mark.parametrize(
    ("keys", "flags", "address"),
    [
        ("listen: :2000", [], "127.0.0.1:2000"),
        ("listen: '[::]:2000'", [], "[::1]:2000"),
        ("listen: '[fd00::1]:2000'", [], "[fd00::1]:2000"),
        ("listen: :2000\nadvertise: sync:3000", [], "sync:3000"),
        ("listen: :2000\nadvertise: sync:3000", ["--address=other:4000"], "other:4000"),
    ],
)
def test_the_scrape_the_route_and_the_webhook_have_one_address(keys, flags, address):
    init(f"{keys}\n{STREAMS}", *flags)
    assert job()["static_configs"] == [{"targets": [address]}]
    assert f'instance="{address}"' in written("alertmanager.yml")["route"]["routes"][0]["matchers"]
    assert [hook["url"] for hook in hooks()] == [f"http://{address}/api/v1/alerts"]


def test_replicas_share_an_instance_and_each_gets_the_stop():
    assert "Only one replica is scraped" in "".join(init(REPLICATED)["notes"])
    result = init(f"listen: :1\n{REPLICATED}", "--address=a:1", "--address=b:2")
    assert job()["static_configs"] == [
        {"targets": [each], "labels": {"instance": 'a"b', "replica": each}}
        for each in ("a:1", "b:2")
    ]
    assert [hook["url"] for hook in hooks()] == [
        f"http://{a}/api/v1/alerts" for a in ("a:1", "b:2")
    ]
    assert receivers_of_a_gap('a"b') == ['stop-a"b', "pager"]
    assert shlex.split(result["commands"][1])[3:] == ["--listen=0.0.0.0:2", "--advertise=b:2"]


def test_new_tokens_are_private_and_never_printed_or_replaced():
    printed = attempt(STREAMS).output
    tokens = config.load(COPY).tokens
    assert [(t.name, t.may) for t in tokens] == [
        ("alertmanager", ["stop"]),
        ("operator", ["operate"]),
    ]
    assert hooks()[0]["http_config"]["authorization"] == {"credentials_file": str(tokens[0].file)}
    assert {file.stat().st_mode & 0o777 for file in (COPY, *(t.file for t in tokens))} == {0o600}
    secrets = [token.file.read_text().strip() for token in tokens]
    assert len(set(secrets)) == 2
    again = init(STREAMS, "--force")
    assert again["written"] == again["created_token_files"] == []
    assert [token.file.read_text().strip() for token in tokens] == secrets
    shown = printed + json.dumps(again) + "".join(file.read_text() for file in DIR.glob("*.yml"))
    assert not [secret for secret in secrets if secret in shown]
    assert [line.strip() for line in printed.splitlines()[-3:]] == again["commands"]


def test_the_configurations_own_tokens_are_used_and_created_where_they_can_be(tmp_path):
    elsewhere = tmp_path / "not mounted/on-call"
    result = init(
        f"{STREAMS}tokens:\n- {{name: script, file: crm-token, may: [stop]}}\n"
        "- {name: Alerts, file: secrets/alerts, may: [stop]}\n"
        f"- {{name: on-call, file: {elsewhere}, may: [operate]}}\n"
    )
    assert result["token_files"] == {"stop": "secrets/alerts", "operate": str(elsewhere)}
    assert result["created_token_files"] == ["secrets/alerts"]
    assert f"openssl rand -hex 32 >'{elsewhere}'" in result["notes"][0]
    assert result["commands"][0] == "tlsync run --config=tlsync.yml"
    assert not COPY.exists()
    assert not elsewhere.parent.exists()


@pytest.mark.parametrize(
    "tokens",
    [
        "{name: alertmanager, file: crm-token, may: [stop, operate]}",
        "{name: alertmanager, file: crm-token, may: [stop]},"
        " {name: me, file: ./crm-token, may: [operate]}",
    ],
)
def test_alertmanager_never_gets_a_token_that_may_do_more(tokens):
    result = init(f"{STREAMS}tokens: [{tokens}]")
    assert result["token_files"] == {"stop": f"{DIR}/tokens/alertmanager-2", "operate": "crm-token"}


@pytest.mark.parametrize(
    "text",
    [
        STREAMS.rstrip(),
        f"%YAML 1.1\n---\n{STREAMS}...\n",
        "  streams: [{name: é}]\n  # The end",
        f"\N{BYTE ORDER MARK}{STREAMS}".replace("\n", "\r\n"),
        STREAMS.encode("utf-16"),
        '{"streams": [{"name": "orders"}]}',
        f"tokens: # None yet\n{STREAMS}",
        f"tokens: ~\n{STREAMS}",
        f"tokens: []\n{STREAMS}",
        f"tokens: &all [{OWN}]\n{STREAMS}",
        f"tokens:\n- {OWN}\n{STREAMS}",
        f"{STREAMS}tokens:\n    # - [Ours]\n    -   name: crm\n"
        "        file: crm-token\n        may: [report]",
    ],
)
def test_the_copy_differs_only_in_its_tokens_however_the_file_is_written(text):
    init(text)
    original, copy = config.load(Path("tlsync.yml")), config.load(COPY)
    assert [token.name for token in copy.tokens[:2]] == ["alertmanager", "operator"]
    assert copy.model_copy(update={"tokens": copy.tokens[2:]}).model_dump() == original.model_dump()


def test_the_copy_keeps_comments_and_variables(monkeypatch):
    monkeypatch.setenv("USER_NAME", "set-here")
    text = (
        f"# Ours\nkafka:\n  sasl.username: ${{USER_NAME}}\n  sasl.password: ${{ABSENT}}\n{STREAMS}"
    )
    assert "${ABSENT}" in init(text)["notes"][0]
    assert text in COPY.read_text()


def test_a_folders_name_stays_text():
    folder = Path("""it's "${HOME}" #1: é""")
    command = shlex.split(init(STREAMS, folder=folder)["commands"][0])
    copy = config.load(Path(command[2].removeprefix("--config=")))
    assert copy.tokens[0].file == folder.absolute() / "tokens/alertmanager"


def test_a_second_run_updates_what_was_not_edited_and_keeps_the_rest():
    init(STREAMS)
    edited = (DIR / "alertmanager.yml").read_text() + "- name: mine\n"
    (DIR / "alertmanager.yml").write_text(edited)
    moved = f"listen: :2000\n{STREAMS}"
    result = init(moved)
    assert (result["written"], result["kept"]) == (
        ["prometheus.yml", COPY.name],
        ["alertmanager.yml"],
    )
    assert "Compare it with alertmanager.yml.new" in attempt(moved).stdout
    assert (DIR / "alertmanager.yml").read_text() == edited
    assert written("alertmanager.yml.new")["receivers"][0]["name"] == "stop-127.0.0.1:2000"
    assert init(moved, "--force")["written"] == ["alertmanager.yml"]


def test_force_does_not_replace_the_example_that_is_the_configuration():
    init(STREAMS)
    (own := DIR / "deploy/examples/minimal.yml").write_text(STREAMS)
    assert tlsync("init", DIR, "--config", own, "--force").exit_code == 0
    assert own.read_text() == STREAMS


@pytest.mark.parametrize(
    ("text", "flags", "cause"),
    [
        ("streems: []", [], "did you mean streams?"),
        (f"listen: ${{ABSENT}}\n{STREAMS}", [], "ABSENT is not set"),
        (f"listen: :0\n{STREAMS}", [], "port 0"),
        (f"web_config: absent.yml\n{STREAMS}", [], "`web_config` cannot be read"),
        (f"{STREAMS}tokens: [{{name: a, file: '${{ABSENT}}/a', may: [stop]}}]", [], "is not set"),
        (f"{STREAMS}<<: {{tokens: [{OWN}]}}", [], "Add these under `tokens`"),
        (STREAMS, ["--address=a:1", "--address=b:1"], "are for replicas"),
        (STREAMS, ["--config=tlsync.yml"], "Give one --config"),
        (STREAMS, ["--ca-file=ca.crt"], "--ca-file needs a sidecar with TLS"),
        (STREAMS, ["--user=me"], "need `basic_auth_users`"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_written(text, flags, cause):
    assert cause in refusal(text, *flags)


def test_other_refusals():
    assert "no rule would load" in refusal(STREAMS, folder="a[1]")
    assert "--alertmanager needs --config" in tlsync("init", DIR, "--alertmanager=a:1").stderr
    Path("crm-token").write_text("secret", "utf-8-sig")
    text = f"{STREAMS}tokens: [{{name: a, file: crm-token, may: [stop]}}]"
    assert "byte-order mark" in refusal(text)


def test_tls_and_the_password_are_tried_first(tmp_path):
    authority, stranger = Authority(tmp_path / "ca"), Authority(tmp_path / "stranger")
    certificate, key = map(str, authority.issue("sidecar"))
    tls = {"cert_file": certificate, "key_file": key, "client_ca_file": "ca/ca.crt"}
    web = {
        "tls_server_config": tls | {"client_auth_type": "RequireAndVerifyClientCert"},
        "basic_auth_users": {"prometheus": bcrypt.hashpw(b"secret", bcrypt.gensalt(4)).decode()},
    }
    Path("web.yml").write_text(yaml.safe_dump(web))
    text = f"web_config: web.yml\n{STREAMS}"
    assert "give --cert-file and --key-file" in refusal(text)
    flags = [f"--cert-file={certificate}", f"--key-file={key}"]
    assert "Check --ca-file" in refusal(text, *flags)
    flags.append("--ca-file=ca/ca.crt")
    assert "not valid for 'sync'" in refusal(text, *flags, "--address=sync:1")
    unknown = zip(("--cert-file", "--key-file"), stranger.issue("client"), strict=True)
    assert "would fail" in refusal(text, *flags, *(f"{flag}={file}" for flag, file in unknown))
    assert "Give --user, one of prometheus" in refusal(text, *flags)
    Path("wrong").write_text("wrong")
    flags.append("--user=prometheus")
    assert "does not hold the password" in refusal(text, *flags, "--password-file=wrong")

    init(text, *flags, "--password-file=crm-token", "--address=sync:1", "--server-name=127.0.0.1")
    assert job()["tls_config"] == hooks()[0]["http_config"]["tls_config"]
    assert job()["tls_config"]["ca_file"] == str(authority.certificate)
    assert "basic_auth" not in hooks()[0]["http_config"]
    run("promtool", "check", "config", DIR / "prometheus.yml")
    run("amtool", "check-config", DIR / "alertmanager.yml")
