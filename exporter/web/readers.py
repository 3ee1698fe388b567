"""Who may read, where there is basic authentication."""

import hmac
import secrets
from threading import BoundedSemaphore, Lock
from typing import get_args

import bcrypt
from flask import request
from pydantic import SecretStr
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import TooManyRequests, Unauthorized

from exporter.config.schema import Scope
from exporter.web.tokens import Tokens

PROBES = ("/livez", "/readyz")
MOST_WAITING = 4  # Of the server's ten threads. The rest stay free for probes and stops.
MOST_REFUSALS = 256
BCRYPT_BYTES = 72  # It reads no more of a password.


class Readers:
    def __init__(self, users: dict[str, SecretStr], tokens: Tokens) -> None:
        self._hashes = {name: hashed.get_secret_value().encode() for name, hashed in users.items()}
        self._tokens = tokens
        self._key = secrets.token_bytes()
        # Apart, so that wrong guesses cannot push out a right password.
        self._admitted: set[bytes] = set()
        self._refused: set[bytes] = set()
        self._waiting, self._hashing = BoundedSemaphore(MOST_WAITING), Lock()

    def require(self) -> None:
        # A POST has a token where the password would be, and its route checks that.
        if not self._hashes or request.method == "POST" or request.path in PROBES:
            return
        given = request.authorization
        if given and given.type == "bearer":
            is_gate = request.path.startswith("/gate/")
            self._tokens.require(*(get_args(Scope) if is_gate else ("operate",)))
        elif not given or given.type != "basic":
            raise _challenge("This needs a user and a password.")
        elif not self._is_right(given.username or "", given.password or ""):
            raise _challenge("The user or the password is wrong.")

    def _is_right(self, user: str, password: str) -> bool:
        secret = password.encode()[:BCRYPT_BYTES]
        digest = hmac.digest(self._key, user.encode() + b":" + secret, "sha256")
        if digest in self._admitted or digest in self._refused:
            return digest in self._admitted
        if not self._waiting.acquire(blocking=False):
            raise TooManyRequests("Too many passwords are being checked.", retry_after=1)
        try:
            with self._hashing:
                # An unknown user takes as long, so that the time tells no names.
                hashed = self._hashes.get(user) or next(iter(self._hashes.values()))
                is_right = bcrypt.checkpw(secret, hashed) and user in self._hashes
                if len(self._refused) >= MOST_REFUSALS:
                    self._refused.clear()
                (self._admitted if is_right else self._refused).add(digest)
                return is_right
        finally:
            self._waiting.release()


def _challenge(cause: str) -> Unauthorized:
    basic = WWWAuthenticate("basic", {"realm": "tlsync", "charset": "UTF-8"})
    return Unauthorized(cause, www_authenticate=basic)
