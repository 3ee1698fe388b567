"""TLS and basic authentication, in the form of Prometheus's web configuration."""

import re
import ssl
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, SecretStr

from exporter.config.document import ConfigError, read, validate
from exporter.config.secrets import is_absent
from exporter.config.values import Section

BCRYPT_BYTES = 72  # bcrypt uses only this much of a password.

_BCRYPT = re.compile(
    r"\$2[aby]\$(0[4-9]|[12][0-9]|3[01])\$[./A-Za-z0-9]{21}[.Oeu][./A-Za-z0-9]{31}"
)
_VERSIONS = {"TLS12": ssl.TLSVersion.TLSv1_2, "TLS13": ssl.TLSVersion.TLSv1_3}
_CLIENT_AUTH = {
    "NoClientCert": ssl.CERT_NONE,
    "VerifyClientCertIfGiven": ssl.CERT_OPTIONAL,
    "RequireAndVerifyClientCert": ssl.CERT_REQUIRED,
}
_TLS = "tls_server_config"
_UNSUPPORTED = {
    ("http_server_config",),
    ("rate_limit",),
    (_TLS, "cert"),
    (_TLS, "key"),
    (_TLS, "client_ca"),
    (_TLS, "client_allowed_sans"),
    (_TLS, "max_version"),
    (_TLS, "cipher_suites"),
    (_TLS, "prefer_server_cipher_suites"),
    (_TLS, "curve_preferences"),
}


def _hashed(secret: SecretStr) -> SecretStr:
    if not _BCRYPT.fullmatch(hashed := secret.get_secret_value().strip()):
        raise ValueError("must be a password's bcrypt hash, as `htpasswd -nBC 10 NAME` prints it")
    return SecretStr(hashed)


class TlsConfig(Section):
    cert_file: Path
    key_file: Path
    client_auth_type: Literal[
        "NoClientCert", "VerifyClientCertIfGiven", "RequireAndVerifyClientCert"
    ] = "NoClientCert"
    client_ca_file: Path | None = None
    min_version: Literal["TLS12", "TLS13"] = "TLS12"

    @property
    def files(self) -> dict[str, Path]:
        return {key: value for key, value in self if isinstance(value, Path)}

    def context(self) -> ssl.SSLContext:
        """Build the server's context from the files as they are now. Raises ValueError."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.minimum_version = _VERSIONS[self.min_version]
        context.verify_mode = _CLIENT_AUTH[self.client_auth_type]
        if context.verify_mode == ssl.CERT_NONE and self.client_ca_file:
            raise ValueError("client_ca_file checks nothing unless client_auth_type is set")
        if context.verify_mode != ssl.CERT_NONE and not self.client_ca_file:
            raise ValueError("client_auth_type needs a client_ca_file")
        load_identity(context, self.cert_file, self.key_file)
        if self.client_ca_file:
            load_authority(context, self.client_ca_file)
        return context


class WebConfig(Section):
    tls_server_config: TlsConfig | None = None
    basic_auth_users: dict[str, Annotated[SecretStr, AfterValidator(_hashed)]] = Field(default={})


def load_web_config(path: Path | None) -> WebConfig:
    """Read the web configuration and try its certificates. Raises ConfigError."""
    if path is None or is_absent(path):
        return WebConfig()
    document = read(path)
    if unsupported := [key for key in document.lines if key in _UNSUPPORTED]:
        cause = "is a setting of Prometheus that tlsync does not have"
        raise ConfigError("\n".join(f"{document.place(key)}: {cause}" for key in unsupported))
    web = validate(document, WebConfig)
    for key in document.blanks:
        # `validate` drops a blank user who is named like a setting, which could disable the login.
        if len(key) == 2 and key[0] == "basic_auth_users":
            raise ConfigError(f"{document.place(key)}: has no password hash")
    if (tls := web.tls_server_config) is None:
        return web
    tls = tls.model_copy(update={key: path.parent / file for key, file in tls.files.items()})
    try:
        tls.context()
    except ValueError as error:
        raise ConfigError(f"{document.place((_TLS,))}: {error}") from None
    return web.model_copy(update={_TLS: tls})


def client_context(
    authority: Path | None, certificate: Path | None, key: Path | None
) -> ssl.SSLContext:
    """By default it trusts the system's authorities, and finds the key with the certificate.

    Raises ValueError.
    """
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if authority:
        load_authority(context, authority)
    else:
        context.load_default_certs()
    if certificate:
        load_identity(context, certificate, key or certificate)
    return context


def load_identity(context: ssl.SSLContext, certificate: Path, key: Path) -> None:
    """Load a certificate and its key into `context`. Raises ValueError."""

    def no_passphrase() -> str:  # Without this callback, OpenSSL would prompt at the terminal.
        raise ValueError(f"{key} is encrypted: give a key with no passphrase")

    if any([is_absent(certificate), is_absent(key)]):  # A list, so that both are named.
        return
    try:
        for file in (certificate, key):
            file.open("rb").close()  # OpenSSL does not say which file it cannot read.
        context.load_cert_chain(certificate, key, no_passphrase)
    except ssl.SSLError:
        raise ValueError(f"{certificate} and {key} are not a PEM certificate and its key") from None
    except OSError as error:
        raise ValueError(f"{file} cannot be read: {error.strerror}") from None


def load_authority(context: ssl.SSLContext, certificates: Path) -> None:
    """Make `context` trust these CA certificates. Raises ValueError."""
    if is_absent(certificates):
        return
    try:
        context.load_verify_locations(certificates)
    except ssl.SSLError:
        raise ValueError(f"{certificates} holds no PEM certificate") from None
    except OSError as error:
        raise ValueError(f"{certificates} cannot be read: {error.strerror}") from None
