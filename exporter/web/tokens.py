"""Who may send which POST."""

import hmac
import os
from collections.abc import Iterator
from hashlib import sha256
from typing import get_args

import structlog
from flask import abort, request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Unauthorized

from exporter.config.schema import Scope, TokenConfig
from exporter.config.secrets import read_secret

VARIABLE = "TLSYNC_TOKEN"

log = structlog.get_logger()


class Tokens:
    def __init__(self, tokens: list[TokenConfig]) -> None:
        self.configured = tokens
        self._problems: dict[str, str] = {}

    @property
    def can_operate(self) -> bool:
        return any("operate" in may for _, _, may in self._known())

    def require(self, *scopes: Scope) -> str:
        """The name of the request's token, if it has any of these scopes."""
        known = list(self._known())
        if not known and not self.configured:
            abort(403, f"The sidecar takes no orders, as it has no token: set {VARIABLE} for it.")
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        # WSGI gives a header's bytes as Latin-1. Digests hide even a token's length.
        digest = sha256(given.encode("latin-1").strip()).digest()
        matches = [
            (name, may)
            for name, secret, may in known
            if hmac.compare_digest(digest, sha256(secret.encode()).digest())
        ]
        if scheme.lower() != "bearer" or not matches:
            cause = "The token is wrong." if given else "Send Authorization: Bearer TOKEN."
            raise Unauthorized(cause, www_authenticate=WWWAuthenticate("bearer"))
        allowed = [name for name, may in matches if not set(scopes).isdisjoint(may)]
        return allowed[0] if allowed else abort(403, f"{matches[0][0]} may not {scopes[0]}.")

    def _known(self) -> Iterator[tuple[str, str, list[Scope]]]:
        """Files are read each time, so a token is rotated by replacing its file."""
        for token in self.configured:
            try:
                yield token.name, read_secret(token.file), token.may
                self._problems.pop(token.name, None)
            except ValueError as error:  # The sender is told no more than that it is wrong.
                if self._problems.get(token.name) != str(error):
                    log.error("token unusable", token=token.name, detail=f"{token.file} {error}.")
                self._problems[token.name] = str(error)
        if secret := os.environ.get(VARIABLE, "").strip():
            yield VARIABLE, secret, list(get_args(Scope))
