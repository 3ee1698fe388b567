"""A certificate authority for the tests of TLS."""

import ssl
import subprocess

_NEW = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"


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
