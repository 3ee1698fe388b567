"""Authentication: bearer tokens for POST requests, and optional passwords for the rest."""

import hmac
import os
import secrets
from collections.abc import Iterator
from hashlib import sha256
from threading import BoundedSemaphore, Lock
from typing import get_args

import bcrypt
import structlog
from flask import abort, request
from pydantic import SecretStr
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import TooManyRequests, Unauthorized

from exporter.config.schema import Config, Scope, TokenConfig
from exporter.config.secrets import read_secret
from exporter.config.web import BCRYPT_BYTES
from exporter.status.wording import listed

TOKEN_VARIABLE = "TLSYNC_TOKEN"
PROBES = ("/livez", "/readyz")
MAX_PASSWORD_CHECKS = 4  # Of the server's ten threads. The rest stay free for probes and stops.
MAX_CACHED_REFUSALS = 256

log = structlog.get_logger()


def environment_token() -> str:
    return os.environ.get(TOKEN_VARIABLE, "").strip()


def resume_warning(config: Config) -> str | None:
    """Says so if a receiver could be stopped and never resumed, in this environment."""
    if not (stoppers := config.stops_without_resume) or environment_token():
        return None
    return (
        f"A receiver can be stopped by {listed(stoppers)}, and no token may resume it. Add a token"
        f" with `may: [operate]`, or set {TOKEN_VARIABLE} in the sidecar's environment."
    )


class Tokens:
    def __init__(self, tokens: list[TokenConfig]) -> None:
        self.configured = tokens
        self._problems: dict[str, str] = {}

    def require(self, *scopes: Scope) -> str:
        """Return the name of the request's token, or abort unless it has one of these scopes."""
        tokens = list(self._read_tokens())
        if not tokens and not self.configured:
            abort(403, f"Commands are disabled: the sidecar has no token. Set {TOKEN_VARIABLE}.")
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        # WSGI gives a header's bytes as Latin-1. Comparing digests hides a token's length.
        digest = sha256(given.encode("latin-1").strip()).digest()
        matches = [
            (name, may)
            for name, secret, may in tokens
            if hmac.compare_digest(digest, sha256(secret.encode()).digest())
        ]
        if scheme.lower() != "bearer" or not matches:
            cause = "The token is wrong." if given else "Send Authorization: Bearer TOKEN."
            raise Unauthorized(cause, www_authenticate=WWWAuthenticate("bearer"))
        allowed = [name for name, may in matches if not set(scopes).isdisjoint(may)]
        if not allowed:
            abort(403, f"{matches[0][0]} may not {scopes[0]}.")
        return allowed[0]

    def _read_tokens(self) -> Iterator[tuple[str, str, list[Scope]]]:
        """Yield each token's name, secret and scopes. Files are reread, so tokens can rotate."""
        for token in self.configured:
            try:
                yield token.name, read_secret(token.file), token.may
                self._problems.pop(token.name, None)
            except ValueError as error:  # The client is only told that its token is wrong.
                if self._problems.get(token.name) != str(error):
                    log.error("token unusable", token=token.name, detail=f"{token.file} {error}.")
                self._problems[token.name] = str(error)
        if secret := environment_token():
            yield TOKEN_VARIABLE, secret, list(get_args(Scope))


class BasicAuth:
    """Guards the routes that only read, if the web configuration lists users."""

    def __init__(self, users: dict[str, SecretStr], tokens: Tokens) -> None:
        self._hashes = {name: hashed.get_secret_value().encode() for name, hashed in users.items()}
        self._tokens = tokens
        self._key = secrets.token_bytes()
        # bcrypt's results are cached in two sets, so wrong guesses cannot evict a right password.
        self._accepted: set[bytes] = set()
        self._refused: set[bytes] = set()
        self._check_slots, self._hashing = BoundedSemaphore(MAX_PASSWORD_CHECKS), Lock()

    def require(self) -> None:
        """Abort with 401, 403 or 429 unless the request may read. May block on bcrypt."""
        # A POST carries a token in its Authorization header, which its route checks.
        if not self._hashes or request.method == "POST" or request.path in PROBES:
            return
        given = request.authorization
        if given and given.type == "bearer":
            is_gate = request.path.startswith("/gate/")
            self._tokens.require(*(get_args(Scope) if is_gate else ("operate",)))
        elif not given or given.type != "basic":
            raise _challenge("This needs a user and a password.")
        elif not self._check_password(given.username or "", given.password or ""):
            raise _challenge("The user or the password is wrong.")

    def _check_password(self, user: str, password: str) -> bool:
        secret = password.encode()[:BCRYPT_BYTES]
        digest = hmac.digest(self._key, user.encode() + b":" + secret, "sha256")
        if digest in self._accepted or digest in self._refused:
            return digest in self._accepted
        if not self._check_slots.acquire(blocking=False):
            raise TooManyRequests("Too many passwords are being checked.", retry_after=1)
        try:
            with self._hashing:
                # Hash for an unknown user too, so that timing does not reveal user names.
                hashed = self._hashes.get(user) or next(iter(self._hashes.values()))
                is_valid = bcrypt.checkpw(secret, hashed) and user in self._hashes
                if len(self._refused) >= MAX_CACHED_REFUSALS:
                    self._refused.clear()
                if is_valid:
                    self._accepted.add(digest)
                else:
                    self._refused.add(digest)
                return is_valid
        finally:
            self._check_slots.release()


def _challenge(cause: str) -> Unauthorized:
    basic = WWWAuthenticate("basic", {"realm": "tlsync", "charset": "UTF-8"})
    return Unauthorized(cause, www_authenticate=basic)
