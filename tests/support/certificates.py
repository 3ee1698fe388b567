"""Certificates for the tests of TLS."""

import ssl
import subprocess

from tests.support.process import run

_NEW = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"


def self_signed(folder):
    """Return a certificate for loopback, and a key store that holds it with its key."""
    key, certificate, store = (folder / name for name in ["key.pem", "cert.pem", "store.pem"])
    request = f"{_NEW} -subj /CN=localhost"
    names = "subjectAltName=IP:127.0.0.1,DNS:localhost"
    run("openssl", *request.split(), "-addext", names, "-keyout", key, "-out", certificate)
    store.write_text(key.read_text() + certificate.read_text())
    return certificate, store


class Authority:
    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self.folder = folder
        self.certificate, self._key = self._make("ca", "-addext", "keyUsage=keyCertSign")

    def issue(self, name):
        """The files of a certificate for 127.0.0.1, and of its key."""
        return self._make(
            name,
            *("-CA", self.certificate, "-CAkey", self._key),
            *("-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"),
        )

    def client(self, identity=None):
        context = ssl.create_default_context(cafile=self.certificate)
        if identity:
            context.load_cert_chain(*identity)
        return context

    def _make(self, name, *more):
        certificate, key = self.folder / f"{name}.crt", self.folder / f"{name}.key"
        subject = f"/O={self.folder.name}/CN={name}"
        command = ["openssl", *_NEW.split(), "-subj", subject, "-out", certificate, "-keyout", key]
        subprocess.run([*command, *more], check=True, capture_output=True)
        return certificate, key
