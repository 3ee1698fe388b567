"""The scale subresource of the Kubernetes API, on loopback, with TLS, a token and rights."""

import json
import re
import ssl

from tests.support.certificates import self_signed
from tests.support.local_server import Handler, LocalServer

_ROUTE = re.compile(r"/apis/apps/v1/namespaces/([^/]+)/(\w+)/([^/]+)/scale(\?dryRun=All)?")


class KubernetesApi(LocalServer):
    def __init__(self, folder):
        super().__init__(_Handler)
        folder.mkdir()
        self.service_account = folder
        certificate, store = self_signed(folder)
        certificate.rename(folder / "ca.crt")
        (folder / "namespace").write_text("sync")
        self.rotate("first-token")
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(store)
        self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.replicas = {}  # By namespace, resource and name.
        self.verbs = ["get", "patch"]
        self.env = {
            "KUBERNETES_SERVICE_HOST": "127.0.0.1",
            "KUBERNETES_SERVICE_PORT": str(self.server_port),
        }

    def rotate(self, token):
        self.token = token
        (self.service_account / "token").write_text(token)


class _Handler(Handler):
    def do_GET(self):
        status, body = self._status_and_body(self.server)
        self.answer(status, json.dumps(body).encode())

    do_PATCH = do_GET

    def _status_and_body(self, api):
        patch = json.loads(self.read_body() or "{}")
        *names, is_dry_run = _ROUTE.fullmatch(self.path).groups()
        workload = tuple(names)
        if self.headers["Authorization"] != f"Bearer {api.token}":
            return 401, {}
        if self.command.lower() not in api.verbs:
            return 403, {}
        if workload not in api.replicas:
            return 404, {}
        if self.command == "PATCH":
            if self.headers["Content-Type"] != "application/merge-patch+json":
                return 415, {}
            if "spec" in patch and not is_dry_run:
                api.replicas[workload] = patch["spec"]["replicas"]
        replicas = api.replicas[workload]
        return 200, {"kind": "Scale", "spec": {"replicas": replicas} if replicas else {}}
