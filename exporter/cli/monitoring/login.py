"""The certificates and the password with which Prometheus and Alertmanager reach the sidecar.

The sidecar's own files do not hold them, so they are options. They are tried here, because a wrong
one would otherwise show only when a stop is not delivered.
"""

import os
import ssl
from codecs import BOM_UTF8
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import bcrypt

from exporter.cli_support.output import CliError
from exporter.config.secrets import ABSENT_HASH, is_absent, read_secret
from exporter.config.values import Address
from exporter.config.web import BCRYPT_BYTES, TlsConfig, WebConfig, load_authority, load_identity

_HANDSHAKE_ROUNDS = 3


@dataclass(frozen=True)
class Login:
    ca_file: Path | None
    cert_file: Path | None
    key_file: Path | None
    server_name: str | None
    user: str | None
    password_file: Path | None

    def tls_config(self, tls: TlsConfig | None, addresses: list[Address]) -> dict[str, str]:
        """In the form that both programs read. Raises CliError."""
        files = {"ca_file": self.ca_file, "cert_file": self.cert_file, "key_file": self.key_file}
        settings = {key: str(file.absolute()) for key, file in files.items() if file}
        if self.server_name:
            settings["server_name"] = self.server_name
        if tls is None:
            if settings:
                option = "--" + min(settings).replace("_", "-")
                raise CliError(f"{option} needs a sidecar with TLS: set `web_config` in its file.")
            return {}
        if (self.cert_file is None) != (self.key_file is None):
            raise CliError("Give --cert-file and --key-file together.")
        if tls.client_auth_type == "RequireAndVerifyClientCert" and not self.cert_file:
            raise CliError("The sidecar asks for a certificate: give --cert-file and --key-file.")
        needed = [*tls.files.values(), *filter(None, files.values())]
        if not list(filter(is_absent, needed)):
            for address in addresses:
                self._try_handshake(tls, self.server_name or address.host)
        return settings

    def basic_auth(self, web: WebConfig) -> dict[str, str]:
        """For Prometheus alone: Alertmanager sends its token. Raises CliError."""
        users = web.basic_auth_users
        if not users:
            if self.user or self.password_file:
                raise CliError("--user and --password-file need `basic_auth_users` in web_config.")
            return {}
        if self.user is None or self.user not in users or not self.password_file:
            raise CliError(
                "The sidecar asks for a password. Give --user, one of"
                f" {', '.join(users)}, and --password-file with the password for Prometheus."
            )
        password = read_shared_secret(self.password_file).encode()[:BCRYPT_BYTES]
        hashed = users[self.user].get_secret_value()
        is_known = not is_absent(self.password_file) and hashed != ABSENT_HASH
        if is_known and not bcrypt.checkpw(password, hashed.encode()):
            raise CliError(f"{self.password_file} does not hold the password of {self.user}.")
        return {"username": self.user, "password_file": str(self.password_file.absolute())}

    def _try_handshake(self, tls: TlsConfig, name: str) -> None:
        """In memory, with both ends in this process."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        # Both programs are written in Go, which ignores the common name and trusts any CA given.
        context.hostname_checks_common_name = False
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
        try:
            if self.ca_file:
                load_authority(context, self.ca_file)
            else:
                context.load_default_certs()
            if self.cert_file and self.key_file:
                load_identity(context, self.cert_file, self.key_file)
            client = context.wrap_bio(down, up, server_hostname=name)
        except ValueError as error:
            raise CliError(f"{error}.") from None
        try:
            _handshake(client, tls.context().wrap_bio(up, down, server_side=True))
        except ssl.SSLError as error:
            cause = getattr(error, "verify_message", error.reason).rstrip(".")
            raise CliError(
                f"TLS with the sidecar as {name} would fail: {cause}. Check --ca-file, --cert-file,"
                " and that its certificate names --address or --server-name."
            ) from None


def _handshake(*ends: ssl.SSLObject) -> None:
    for end in ends * _HANDSHAKE_ROUNDS:
        with suppress(ssl.SSLWantReadError):
            end.do_handshake()


def read_shared_secret(file: Path) -> str:
    """Read a secret that Prometheus or Alertmanager will send. Raises CliError."""
    try:
        secret = read_secret(file)
    except ValueError as error:
        raise CliError(f"{file} {error}.") from None
    if os.access(file, os.R_OK) and file.read_bytes().startswith(BOM_UTF8):
        raise CliError(
            f"{file} begins with a byte-order mark, which Prometheus and Alertmanager would send"
            " as part of the secret. Save it without one."
        )
    return secret
