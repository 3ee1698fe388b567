"""Apache Kafka behind SASL/SCRAM over TLS, where all is forbidden that no ACL allows.

Its other listeners take client certificates (MTLS), JWTs and PLAIN (OAUTH), and MSK's tokens (IAM).
"""

import json

from confluent_kafka import KafkaException
from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AdminClient,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from tests.support.certificates import Authority, self_signed
from tests.support.identity import AUDIENCE, ISSUER, password, signing_key
from tests.support.java import compile_java
from tests.support.kafka import Kafka, result
from tests.support.waiting import wait_for

MECHANISM = "SCRAM-SHA-512"
SUPER_USER = "admin"
SCRAM_LOGIN = "org.apache.kafka.common.security.scram.ScramLoginModule required"
PLAIN_LOGIN = "org.apache.kafka.common.security.plain.PlainLoginModule required"
OAUTH = "org.apache.kafka.common.security.oauthbearer"


class SecureKafka(Kafka):
    protocol = "SASL_SSL"
    format_options = (
        "--add-scram",
        f"{MECHANISM}=[name={SUPER_USER},password={password(SUPER_USER)}]",
    )

    def __init__(self, folder, *, properties=None):
        folder.mkdir(parents=True, exist_ok=True)
        self.certificate, key_store = self_signed(folder)
        security = {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": key_store,
            "sasl.enabled.mechanisms": MECHANISM,
            f"listener.name.client.{MECHANISM.lower()}.sasl.jaas.config": f"{SCRAM_LOGIN};",
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            # The nodes talk to each other anonymously, on listeners that no client knows.
            "super.users": f"User:{SUPER_USER};User:ANONYMOUS",
        }
        super().__init__(
            folder,
            properties=security | self._other_logins(folder) | (properties or {}),
            listeners={"MTLS": "SSL", "OAUTH": "SASL_SSL", "IAM": "SASL_SSL"},
        )

    def _other_logins(self, folder):
        self.authority, self.signing_key = Authority(folder / "clients"), signing_key()
        keys = folder / "jwks.json"
        keys.write_text(json.dumps({"keys": [self.signing_key.as_dict(private=False)]}))
        self.java_options = [f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={keys.as_uri()}"]
        self.classes = [folder]
        compile_java("IamValidator", folder)
        bearer = f'{OAUTH}.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";'
        handler = "oauthbearer.sasl.server.callback.handler.class"
        by_listener = {
            "mtls.ssl.client.auth": "required",
            "mtls.ssl.truststore.type": "PEM",
            "mtls.ssl.truststore.location": self.authority.certificate,
            "oauth.sasl.enabled.mechanisms": "OAUTHBEARER,PLAIN",
            "oauth.plain.sasl.jaas.config": f'{PLAIN_LOGIN} user_admin="{password(SUPER_USER)}";',
            "oauth.oauthbearer.sasl.jaas.config": bearer,
            f"oauth.{handler}": f"{OAUTH}.OAuthBearerValidatorCallbackHandler",
            "oauth.connections.max.reauth.ms": 3_600_000,  # Ends a session when its token expires.
            "iam.sasl.enabled.mechanisms": "OAUTHBEARER",
            "iam.oauthbearer.sasl.jaas.config": bearer,
            f"iam.{handler}": "IamValidator",
        }
        return {f"listener.name.{key}": value for key, value in by_listener.items()} | {
            "sasl.oauthbearer.jwks.endpoint.url": keys.as_uri(),
            "sasl.oauthbearer.expected.audience": AUDIENCE,
            "sasl.oauthbearer.expected.issuer": ISSUER,
            "ssl.principal.mapping.rules": "RULE:^CN=([^,]*).*$/$1/",
        }

    def address(self, listener):
        return f"127.0.0.1:{self.ports[listener]}"

    def client_config(self, user=SUPER_USER):
        return super().client_config() | {
            "security.protocol": self.protocol,
            "ssl.ca.location": str(self.certificate),
            "sasl.mechanism": MECHANISM,
            "sasl.username": user,
            "sasl.password": password(user),
        }

    def java_config(self, user=SUPER_USER):
        return super().java_config() | {
            "security.protocol": self.protocol,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.certificate,
            "sasl.mechanism": MECHANISM,
            "sasl.jaas.config": f'{SCRAM_LOGIN} username="{user}" password="{password(user)}";',
        }

    def add_user(self, user):
        scram = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096)
        upsertion = UserScramCredentialUpsertion(user, scram, password(user).encode())
        result(self.admin.alter_user_scram_credentials([upsertion]))
        client = AdminClient(self.own_client_config() | self.client_config(user))
        wait_for(lambda: client.list_topics(timeout=2), ignoring=[KafkaException])

    def allow(self, user, resource_type, name, *operations):
        """For example `allow("crm", "topic", "orders", "read", "describe")`.

        The cluster itself is the resource `"broker", "kafka-cluster"`.
        """
        bindings = {
            AclBinding(resource_type, name, "literal", f"User:{user}", "*", operation, "allow")
            for operation in operations
        }
        for binding in bindings:
            result(self.admin.create_acls([binding]))
        wait_for(lambda: bindings <= self.acls())

    def acls(self):
        everything = AclBindingFilter("any", None, "any", None, None, "any", "any")
        return set(self.admin.describe_acls(everything).result(timeout=30))
