"""TLS, client certificates and passwords, on a real sidecar whose Kafka is down."""

import ssl
import subprocess
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from http.client import HTTPSConnection
from threading import Event

import bcrypt
import pytest
from click.testing import CliRunner
from flask import Flask
from pydantic import SecretStr

import tlsync
from exporter.api import auth
from exporter.api.auth import Tokens
from exporter.cli import main
from exporter.config import ConfigError
from exporter.config.web import load_web_config
from tests.support.certificates import Authority
from tests.support.ports import free_port
from tests.support.sidecar import TOKEN, Sidecar

PASSWORD = "pass:wörd@1"
HASH = bcrypt.hashpw(PASSWORD.encode(), bcrypt.gensalt(4)).decode().replace("$2b$", "$2y$")
TLS = "tls_server_config:\n  cert_file: server.crt\n  key_file: server.key\n"
MUTUAL = f"{TLS}  client_auth_type: RequireAndVerifyClientCert\n  client_ca_file: ca.crt\n"
RECEIVER = "/api/v1/streams/orders/receivers/crm"


def basic(user="alice", password=PASSWORD):
    return "Basic " + b64encode(f"{user}:{password}".encode()).decode()


class SecureSidecar(Sidecar):
    def __init__(self, folder, authority):
        self.identity = authority.issue("client")
        self.context = authority.client(self.identity)
        web = authority.folder / "web.yml"
        text = f"{MUTUAL}  min_version: TLS13\nbasic_auth_users:\n  alice: {HASH}\n"
        web.write_text(text, encoding="utf-8-sig", newline="\r\n")
        (folder / "guard").write_text("guard-token")
        config = {
            "tokens": [{"name": "guard", "file": str(folder / "guard"), "may": ["report"]}],
            "kafka": {"bootstrap.servers": f"127.0.0.1:{free_port()}"},
            "streams": [{"name": "orders", "receivers": [{"name": "crm"}]}],
        }
        super().__init__(folder, config, flags=["--web-config", web])
        self.url = f"https://{self.address}"

    def is_ready(self):
        return self.code("/livez") == 200

    def code(self, path, authorization=None, method="GET", context=None):
        with closing(self.connect(context)) as connection:
            headers = {"Authorization": authorization} if authorization else {}
            connection.request(method, path, headers=headers)
            return connection.getresponse().status

    def connect(self, context=None):
        return HTTPSConnection(self.address, timeout=30, context=context or self.context)

    def served_name(self):
        with closing(self.connect()) as connection:
            connection.connect()
            return connection.sock.getpeercert()["subject"][-1][0][1]


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    authority = Authority(tmp_path_factory.mktemp("authority"))
    authority.issue("server")
    return authority


@pytest.fixture(scope="module")
def sidecar(tmp_path_factory, authority):
    with SecureSidecar(tmp_path_factory.mktemp("sidecar"), authority) as sidecar:
        yield sidecar


@pytest.mark.parametrize(
    ("method", "path", "authorization", "code"),
    [
        ("GET", "/livez", None, 200),
        ("GET", "/readyz", None, 200),
        *(
            ("GET", path, authorization, code)
            for path in ("/metrics", "/api/v1/status", "/gate/orders/crm", f"{RECEIVER}/recovery")
            for authorization, code in ((None, 401), (basic(), 200), (f"Bearer {TOKEN}", 200))
        ),
        ("GET", "/", None, 401),
        ("HEAD", "/health", None, 401),
        ("GET", "/metrics", basic(password="wrong"), 401),
        ("GET", "/metrics", basic(password="long" * 100), 401),
        ("GET", "/metrics", basic(password="\0"), 401),
        ("GET", "/metrics", basic(user="bob"), 401),
        ("GET", "/metrics", "Basic ???", 401),
        ("GET", "/metrics", "Bearer wrong", 401),
        ("GET", "/metrics", "Bearer guard-token", 403),
        ("GET", "/gate/orders/crm", "Bearer guard-token", 200),
        ("POST", "/metrics", None, 405),
        ("POST", f"{RECEIVER}/resume", f"Bearer {TOKEN}", 200),
        ("POST", f"{RECEIVER}/resume", basic(), 401),
        ("POST", f"{RECEIVER}/resume", None, 401),
    ],
    ids=lambda value: str(value)[:24],
)
def test_each_route_requires_its_credentials(sidecar, method, path, authorization, code):
    assert sidecar.code(path, authorization, method) == code


def test_clients_that_the_handshake_refuses(sidecar, authority, tmp_path):
    old = authority.client(sidecar.identity)
    old.maximum_version = ssl.TLSVersion.TLSv1_2
    stranger = authority.client(Authority(tmp_path).issue("client"))
    for context in (authority.client(), stranger, old):
        with pytest.raises((ssl.SSLError, ConnectionError)):
            sidecar.code("/livez", context=context)


def test_the_guard_reads_its_gate(sidecar):
    remote = tlsync.Sidecar(
        sidecar.url, "orders", "crm", token="guard-token", tls=sidecar.context, timeout=30
    )
    assert remote.gate().stopped is False


def test_a_renewed_certificate_is_served_once_its_key_has_come(sidecar, authority):
    certificate, key = authority.issue("renewed")
    certificate.replace(authority.folder / "server.crt")
    assert sidecar.served_name() == "server"
    key.replace(authority.folder / "server.key")
    assert sidecar.served_name() == "renewed"
    with pytest.raises((ssl.SSLError, ConnectionError)):
        sidecar.code("/livez", context=authority.client())


@pytest.mark.parametrize(
    ("command", "changes", "message"),
    [
        ("status", {}, "crm"),
        ("status", {"USER": None, "TOKEN": TOKEN}, "crm"),
        ("resume orders crm", {"TOKEN": TOKEN}, "crm was not stopped"),
        ("status", {"USER": None}, "needs a login"),
        ("status", {"PASSWORD": None}, "set TLSYNC_PASSWORD"),
        ("status", {"PASSWORD": f"{PASSWORD}!"}, "The user or the password is wrong"),
        ("status", {"CA_FILE": None}, "Check --ca-file"),
        ("status", {"CERT_FILE": None, "KEY_FILE": None}, "whether it needs --cert-file"),
        ("status", {"KEY_FILE": None}, "are not a PEM certificate and its key"),
        ("status", {"URL": f"https://alice:{PASSWORD}@127.0.0.1"}, "must hold no password"),
    ],
)
def test_the_command_line(sidecar, authority, command, changes, message):
    settings = {
        "URL": sidecar.url,
        "CA_FILE": str(authority.certificate),
        "CERT_FILE": str(sidecar.identity[0]),
        "KEY_FILE": str(sidecar.identity[1]),
        "USER": "alice",
        "PASSWORD": PASSWORD,
        "TOKEN": None,
    }
    env = {f"TLSYNC_{name}": value for name, value in (settings | changes).items()}
    output = CliRunner().invoke(main, command.split(), env=env | {"no_proxy": "*"}).output
    assert message in output
    assert PASSWORD not in output + sidecar.log


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("http_server_config: {http2: false}", ":1: http_server_config: is a setting of Prom"),
        (f"{TLS}  client_allowed_sans: [a]", ":4: tls_server_config.client_allowed_sans: is a"),
        ("basic_auth_user: {}", "did you mean basic_auth_users?"),
        ("basic_auth_users:\n  alice: hunter2", "alice: must be a password's bcrypt hash"),
        ("basic_auth_users:\n  alice:\n", "alice: has no value"),
        ("basic_auth_users:\n  kafka:\n", "kafka: has no password hash"),
        ("tls_server_config: {cert_file: server.crt}", "key_file: is required"),
        (TLS.replace("server.key", "lost.key"), "lost.key cannot be read"),
        (TLS.replace("server.key", "ca.key"), "are not a PEM certificate and its key"),
        (TLS.replace("server.key", "locked.key"), "locked.key is encrypted"),
        (f"{TLS}  client_ca_file: ca.crt", "checks nothing unless client_auth_type is set"),
        (f"{TLS}  client_auth_type: RequireAndVerifyClientCert", "needs a client_ca_file"),
        (f"{TLS}  client_auth_type: RequireAnyClientCert", "or 'RequireAndVerifyClientCert'"),
        (MUTUAL.replace("ca.crt", "ca.key"), "ca.key holds no PEM certificate"),
        (f"{TLS}  min_version: TLS10", "must be 'TLS12' or 'TLS13'"),
    ],
)
def test_mistakes_are_named(authority, text, message):
    lock = "openssl pkey -in server.key -out locked.key -aes128 -passout pass:secret"
    subprocess.run(lock.split(), cwd=authority.folder, check=True)
    (file := authority.folder / "mistake.yml").write_text(text)
    with pytest.raises(ConfigError) as refusal:
        load_web_config(file)
    assert message in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


@pytest.fixture
def read():
    app = Flask(__name__)
    app.before_request(auth.BasicAuth({"alice": SecretStr(HASH)}, Tokens([])).require)
    app.get("/")(lambda: "")
    return lambda password: (
        app.test_client().get(headers={"Authorization": basic(password=password)}).status_code
    )


def test_a_password_is_hashed_once_however_many_guesses_follow(read, monkeypatch):
    hashed, check = [], bcrypt.checkpw
    monkeypatch.setattr(bcrypt, "checkpw", lambda *pair: hashed.append(pair[0]) or check(*pair))
    monkeypatch.setattr(auth, "MAX_CACHED_REFUSALS", 3)
    assert [read(each) for each in (PASSWORD, "old", PASSWORD, "old")] == [200, 401, 200, 401]
    assert hashed == [PASSWORD.encode(), b"old"]
    assert {read(str(guess)) for guess in range(10)} == {401}
    assert read(PASSWORD) == 200
    assert hashed.count(PASSWORD.encode()) == 1


def test_guesses_cannot_take_every_thread(read, monkeypatch):
    assert read(PASSWORD) == 200
    finish = Event()
    monkeypatch.setattr(bcrypt, "checkpw", lambda *_: not finish.wait(30))
    with ThreadPoolExecutor(auth.MAX_PASSWORD_CHECKS + 1) as pool:
        guesses = [pool.submit(read, str(guess)) for guess in range(auth.MAX_PASSWORD_CHECKS + 1)]
        codes = next(as_completed(guesses)).result(), read(PASSWORD)
        finish.set()
    assert codes == (429, 200)
