"""The logins of docs/logins.md, and the rights that docs/kafka.md lists."""

import time
import uuid

import pytest

from tests.support.certificates import self_signed
from tests.support.control import run_command
from tests.support.identity import IdentityProvider, isolate_aws, password
from tests.support.java import write_properties
from tests.support.process import run
from tests.support.secure_kafka import OAUTH, PLAIN_LOGIN
from tests.support.sidecar import Sidecar, tlsync
from tests.support.vault import VAULT, recover, wait_for_gaps, wait_until_held
from tests.support.waiting import wait_for

NOT_RETRYABLE = "Retrying will not help."
IAM_LOGIN = "software.amazon.msk.auth.iam.IAMLoginModule required"


@pytest.fixture
def topic(secure_kafka, new_topic):
    return new_topic(secure_kafka, config={"cleanup.policy": "compact"})


@pytest.fixture
def user(secure_kafka):
    name = f"monitor-{uuid.uuid4().hex[:8]}"
    secure_kafka.add_user(name)
    return name


@pytest.fixture
def provider(secure_kafka, monkeypatch, tmp_path):
    """The token endpoint, and STS. AWS's default profile is the super user."""
    isolate_aws(monkeypatch)
    profiles = {"default": "admin", "monitor": "iam-monitor"}
    (credentials := tmp_path / "credentials").write_text(
        "".join(
            f"[{name}]\naws_access_key_id={user}\naws_secret_access_key={password(user)}\n"
            for name, user in profiles.items()
        )
        + "[wrong]\naws_access_key_id=admin\naws_secret_access_key=not-the-password\n"
    )
    with IdentityProvider(secure_kafka.signing_key, lifetime=5) as provider:
        monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(credentials))
        monkeypatch.setenv("AWS_ENDPOINT_URL", provider.url)
        monkeypatch.setenv("AWS_REGION", "eu-west-1")
        yield provider


def over_tls(kafka, listener, protocol="SASL_SSL"):
    return {
        "bootstrap.servers": kafka.address(listener),
        "security.protocol": protocol,
        "ssl.truststore.location": str(kafka.certificate),
    }


def oauth(kafka, provider, secret):
    return over_tls(kafka, "OAUTH") | {
        "sasl.mechanism": "OAUTHBEARER",
        "sasl.oauthbearer.token.endpoint.url": f"{provider.url}/token",
        "sasl.login.callback.handler.class": f"{OAUTH}.OAuthBearerLoginCallbackHandler",
        "sasl.jaas.config": f"{OAUTH}.OAuthBearerLoginModule required"
        f' clientId="admin" clientSecret="{secret}" scope="kafka";',
    }


def msk(kafka, options=""):
    """As MSK's console gives it."""
    return over_tls(kafka, "IAM") | {
        "sasl.mechanism": "AWS_MSK_IAM",
        "sasl.jaas.config": f"{IAM_LOGIN} {options};",
        "sasl.client.callback.handler.class": (
            "software.amazon.msk.auth.iam.IAMClientCallbackHandler"
        ),
    }


def test_each_login_reads_records_and_commits(start, secure_kafka, topic, crm, provider, tmp_path):
    certificate, key = secure_kafka.authority.issue("admin")
    store = tmp_path / "admin.p12"
    export = ["-export", "-passout", "pass:changeit", "-out", store]
    run("openssl", "pkcs12", *export, "-in", certificate, "-inkey", key)
    mtls = over_tls(secure_kafka, "MTLS", "SSL")
    receivers_own = {"group.id": "crm", "auto.offset.reset": "earliest", "key.deserializer": "a.B"}
    files = {
        "scram": secure_kafka.java_config() | receivers_own,
        "plain": over_tls(secure_kafka, "OAUTH")
        | {
            "sasl.mechanism": "PLAIN",
            "sasl.jaas.config": f"{PLAIN_LOGIN} \\\n username='admin' password='admin-secret';",
            "ssl.endpoint.identification.algorithm": "",
            "message.max.bytes": 50_000_000,
        },
        "pem": mtls | {"ssl.certificate.location": certificate, "ssl.key.location": key},
        "pkcs12": mtls | {"ssl.keystore.location": store, "ssl.keystore.password": "changeit"},
        "inline": mtls
        | {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.key": key.read_text().replace("\n", " \\\n") + " ",
            "ssl.keystore.certificate.chain": certificate.read_text().replace("\n", "\\n"),
        },
        "oauth": oauth(secure_kafka, provider, password("admin")),
        "msk": msk(secure_kafka),
    }
    streams = [
        {
            "name": name,
            "topic": topic.name,
            "kafka": {"properties_file": str(write_properties(tmp_path / name, properties))},
            "receivers": [{"name": "crm", "group": crm.name}],
        }
        for name, properties in files.items()
    ]
    topic.send_bytes(topic.changeset(7, previous=-1), key="7")
    sidecar = start(Sidecar, {"streams": streams})
    sidecar.wait_for_metric("queue_depth", 1, stream="oauth")
    first_tokens_end = time.time() + provider.lifetime
    wait_for(lambda: time.time() > first_tokens_end)

    topic.send_bytes(topic.changeset(8, previous=7), key="8")
    crm.commit(2)

    for name in files:
        sidecar.wait_for_metric("committed_revision", 8, stream=name)
    assert provider.requests[0] == {"grant_type": "client_credentials", "scope": "kafka"}
    assert password("admin") not in sidecar.everything_shown()


def test_every_client_logs_in_with_iam_as_its_own_section_says(
    secure_kafka, new_topic, watch, provider, tmp_path
):
    topic = new_topic(secure_kafka)
    crm, monitor = topic.group("crm"), msk(secure_kafka, 'awsProfileName="monitor"')
    crm.commit(0)
    secure_kafka.allow("iam-monitor", "topic", topic.name, "read", "describe", "describe_configs")
    secure_kafka.allow("iam-monitor", "group", crm.name, "describe")
    role = {"sasl.jaas.config": f'{IAM_LOGIN} awsRoleArn="arn:aws:iam::123456789012:role/admin";'}
    brake = {"principal": "User:crm", "kafka": role, "own_principals": ["User:iam-monitor"]}
    sidecar = watch(
        crm,
        format="raw",
        client=monitor,
        stream_settings={"vault": VAULT, "repair": {"kafka": role}},
        idempotent=True,
        brakes=[{"kafka_acl": brake}],
    )
    topic.send_bytes(b"one", b"two")
    wait_until_held(sidecar, topic)
    file = write_properties(tmp_path / "client.properties", monitor)
    flags = ["--kafka-config", file, "--topic", topic.name, "--group", crm.name, "--format", "raw"]
    assert (scan := tlsync("scan", *flags)).returncode == 0, scan.stderr
    topic.delete_records(before=2)
    wait_for_gaps(sidecar)
    run_command(sidecar, "stop", "orders", "crm")
    sidecar.wait_for_metric("stop_enforced", 1)

    recover(sidecar, "--resume")

    assert topic.end() == 4
    assert {each["RoleSessionName"] for each in provider.requests} == {"tlsync"}
    assert "-secret" not in sidecar.everything_shown()


def test_each_missing_right_is_named_and_the_least_ones_are_enough(
    secure_kafka, topic, crm, user, watch
):
    topic.send_bytes(topic.changeset(7, previous=-1), key="7")
    topic.send_bytes(topic.changeset(8, previous=7), key="8")
    crm.commit(1)
    sidecar = watch(crm, client=secure_kafka.client_config(user), settle=False)
    assert NOT_RETRYABLE in sidecar.wait_for_health("fail", "Read and Describe on the topic")

    secure_kafka.allow(user, "topic", topic.name, "describe")
    assert "Read and Describe on the topic" in sidecar.wait_for_health("fail", "Fetch from broker")
    assert sidecar.metric("received_revision") is None

    secure_kafka.allow(user, "topic", topic.name, "read")
    sidecar.wait_for_metric("received_revision", 8)
    sidecar.settle()
    sidecar.wait_for_health("warn", "Describe on the group")
    assert sidecar.metric("committed_offset") is None

    secure_kafka.allow(user, "group", crm.name, "describe")
    sidecar.wait_for_metric("committed_revision", 7)
    sidecar.wait_for_metric("receiver_members", 0)
    sidecar.wait_for_state("crm", "ok")
    assert sidecar.metric("queue_depth") == 1
    assert sidecar.metric("queue_exact") == 1  # Compaction is hidden without DescribeConfigs.

    secure_kafka.allow(user, "topic", topic.name, "describe_configs")
    sidecar.restart()
    sidecar.wait_for_metric("queue_exact", 0)
    assert password(user) not in sidecar.everything_shown()


def test_wrong_credentials_and_certificates_are_named_as_not_retryable(
    start, secure_kafka, topic, provider, tmp_path
):
    other_authority, _ = self_signed(tmp_path)
    mistakes = {
        "password": ({"sasl.password": "not-the-password"}, "refused the sidecar's credentials"),
        "mechanism": ({"sasl.mechanism": "PLAIN"}, "refused the sidecar's credentials"),
        "authority": ({"ssl.ca.location": str(other_authority)}, "TLS with Kafka failed"),
        "client secret": (oauth(secure_kafka, provider, "not-the-password"), "invalid_client"),
        "AWS key": (msk(secure_kafka, "awsProfileName=wrong"), "refused the sidecar's credentials"),
    }
    streams = [
        {"name": name, "topic": topic.name, "kafka": properties}
        for name, (properties, _) in (mistakes | {"right": ({}, "")}).items()
    ]
    sidecar = start(Sidecar, {"kafka": secure_kafka.client_config(), "streams": streams})

    for name, (_, cause) in mistakes.items():
        assert NOT_RETRYABLE in sidecar.wait_for_health("fail", cause, stream=name)
        assert sidecar.metric("source_refused", stream=name) == 1
    sidecar.wait_for_metric("up", 1, stream="right")
    assert sidecar.get("/readyz").code == 200
    assert "not-the-password" not in sidecar.everything_shown()


def test_streams_of_two_clusters_are_kept_apart(start, kafka, secure_kafka, new_topic):
    topics = {"a": new_topic(kafka), "b": new_topic(kafka), "c": new_topic(secure_kafka)}
    for count, topic in enumerate(topics.values(), start=1):
        topic.send_chain(range(1, count + 1))
        topic.group("crm").commit(0)
    streams = [
        {
            "name": name,
            "topic": topic.name,
            "kafka": topic.kafka.client_config(),
            "receivers": [{"name": "crm", "group": topic.group("crm").name}],
        }
        for name, topic in topics.items()
    ]
    sidecar = start(Sidecar, {"streams": streams})
    for count, name in enumerate(topics, start=1):
        sidecar.wait_for_metric("queue_depth", count, stream=name)

    topics["c"].send(12, previous=9)

    sidecar.wait_for_only_gap(stream="c", after="3", through="9")
    assert [sidecar.health(stream=name)["status"] for name in topics] == ["pass", "pass", "fail"]
