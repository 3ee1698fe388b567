"""An OAuth token endpoint and AWS's STS on loopback, and an environment that keeps boto there."""

import json
import os
import time
from base64 import b64decode
from urllib.parse import parse_qsl

from joserfc import jwt
from joserfc.jwk import RSAKey

from tests.support.local_server import Handler, LocalServer
from tests.support.ports import free_port

AUDIENCE, ISSUER = "kafka", "tests"

_ROLE = """<AssumeRoleResponse><AssumeRoleResult><Credentials>
<AccessKeyId>{0}</AccessKeyId><SecretAccessKey>{1}</SecretAccessKey><SessionToken>t</SessionToken>
</Credentials></AssumeRoleResult></AssumeRoleResponse>"""


def password(user):
    return f"{user}-secret"


def signing_key():
    return RSAKey.generate_key(2048, {"kid": "tests", "alg": "RS256"})


def isolate_aws(monkeypatch):
    """Leaves boto no credentials, and no way to ask any host but this one."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    variables = {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{free_port()}",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "BOTO_CONFIG": os.devnull,
        "no_proxy": "127.0.0.1",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)


class IdentityProvider(LocalServer):
    """Gives a token to any client whose secret is `password(id)`, and any role to anyone."""

    def __init__(self, key, *, lifetime=600):
        super().__init__(_Handler)
        self.key, self.lifetime, self.requests = key, lifetime, []


class _Handler(Handler):
    def do_POST(self):
        form = dict(parse_qsl(self.read_body().decode()))
        self.server.requests.append(form)
        if form.get("Action") == "AssumeRole":
            role = form["RoleArn"].rpartition("/")[2]
            return self._answer(200, _ROLE.format(role, password(role)))
        client, secret = b64decode(self.headers["Authorization"].split()[1]).decode().split(":")
        if secret != password(client):
            refusal = {"error": "invalid_client", "error_description": f"{secret} is wrong"}
            return self._answer(401, json.dumps(refusal))
        now, key = int(time.time()), self.server.key
        claims = {"sub": client, "aud": AUDIENCE, "iss": ISSUER, "iat": now}
        header = {"alg": "RS256", "kid": key.kid}
        token = jwt.encode(header, claims | {"exp": now + self.server.lifetime}, key)
        return self._answer(200, json.dumps({"access_token": token, "token_type": "Bearer"}))

    def _answer(self, status, text):
        kind = "application/json" if text[0] == "{" else "text/xml"
        self.answer(status, text.encode(), {"Content-Type": kind})
