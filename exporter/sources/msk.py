"""Tokens for Amazon MSK's IAM login, from Amazon's own signer."""

import os
import re
import threading
import time
from collections.abc import Mapping
from functools import cache
from importlib.util import find_spec
from typing import NamedTuple

from exporter.config.secrets import placeholder_for

PROPERTIES = ("aws.region", "aws.profile", "aws.role.arn", "aws.role.session.name")
REUSE_FOR = 60  # Seconds. Clients share a token, since each signing may be a request to AWS.
RETRY_AFTER = 5

_BROKER = re.compile(r"\.kafka(?:-serverless)?\.([a-z0-9-]+)\.amazonaws\.com", re.IGNORECASE)


class AwsIdentity(NamedTuple):
    region: str
    profile: str
    role: str
    session: str


class Token(NamedTuple):
    value: str
    expires_at: float


class Signer:
    """Several threads may use it."""

    def __init__(self, identity: AwsIdentity) -> None:
        self.failure: str | None = None  # Why there is no valid token.
        self._identity, self._lock = identity, threading.Lock()
        self._token, self._sign_at = Token("", 0), 0.0

    def token(self, _config: str | None = None) -> Token:
        """The client's `oauth_cb`. It may block on AWS, and never raises."""
        with self._lock:
            if time.monotonic() >= self._sign_at:
                self._refresh()
            if self._token.expires_at > time.time():
                return self._token
        # With no token at all, the client's constructor would block for 10 s and then raise.
        # The broker refuses this one, and `failure` says why.
        return Token("none", time.time() + 2 * RETRY_AFTER)

    def _refresh(self) -> None:
        try:
            self._token, self.failure = _sign(self._identity), None
            self._sign_at = time.monotonic() + REUSE_FOR
        except Exception as error:
            self._sign_at = time.monotonic() + RETRY_AFTER
            if self._token.expires_at < time.time() + RETRY_AFTER:
                self.failure = _cause(error)


_shared_signer = cache(Signer)


def signer_for(properties: Mapping[str, str]) -> Signer:
    """Contacts nothing. Raises ValueError."""
    if find_spec("aws_msk_iam_sasl_signer") is None:
        raise ValueError("AWS_MSK_IAM needs an extra: pip install '.[msk]'")
    region, profile, role, session = (properties.get(key, "").strip() for key in PROPERTIES)
    return _shared_signer(AwsIdentity(region or _region(properties), profile, role, session))


def _region(properties: Mapping[str, str]) -> str:
    if broker := _BROKER.search(properties.get("bootstrap.servers", "")):
        return broker[1].lower()
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    if not (region := region or placeholder_for("AWS_REGION")):
        raise ValueError("AWS_MSK_IAM needs aws.region, as bootstrap.servers names no region")
    return region


def _sign(identity: AwsIdentity) -> Token:
    # Imported here, as they come with an extra.
    import boto3
    from aws_msk_iam_sasl_signer import MSKAuthTokenProvider as Signing
    from botocore.config import Config
    from botocore.credentials import CredentialProvider, Credentials
    from botocore.exceptions import NoCredentialsError

    session = boto3.Session(profile_name=identity.profile or None, region_name=identity.region)
    if (credentials := session.get_credentials()) is None:
        raise NoCredentialsError
    if identity.role:  # The signer's own way to a role has no region, profile or short timeout.
        limits = Config(connect_timeout=2, read_timeout=2, retries={"total_max_attempts": 2})
        role = session.client("sts", config=limits).assume_role(
            RoleArn=identity.role, RoleSessionName=identity.session or "tlsync"
        )["Credentials"]
        credentials = Credentials(
            role["AccessKeyId"], role["SecretAccessKey"], role["SessionToken"]
        )
    provider = CredentialProvider()
    provider.load = credentials.get_frozen_credentials
    value, expiry = Signing.generate_auth_token_from_credentials_provider(identity.region, provider)
    return Token(value, expires_at=expiry / 1000)


def _cause(error: Exception) -> str:
    """Only the kind of error: botocore's message may quote the output of a credential process."""
    response = getattr(error, "response", None)
    code = response.get("Error", {}).get("Code") if isinstance(response, dict) else None
    return f"no AWS credentials could be loaded ({code or type(error).__name__})"
