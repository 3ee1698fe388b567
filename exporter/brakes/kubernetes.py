"""A brake that scales a workload to zero and back, with the pod's service account."""

import os
import ssl
from http.client import HTTPException

import msgspec

from exporter.brakes.base import Brake, BrakeError
from exporter.config.brakes import KubernetesConfig
from exporter.config.secrets import read_secret
from exporter.config.values import Address
from exporter.http_client import HttpClient

_ERROR_MESSAGES = {
    401: "the service account's token is not accepted",
    403: "the service account needs get and patch on its scale",
    404: "it does not exist",
}


class _Spec(msgspec.Struct):
    replicas: int = 0  # The API omits the field when it is zero.


class _Scale(msgspec.Struct):
    spec: _Spec


class KubernetesBrake(Brake):
    def __init__(self, config: KubernetesConfig) -> None:
        self._config = config

    def engage(self) -> None:
        self._request("PATCH", {"spec": {"replicas": 0}})

    def release(self) -> None:
        if self.is_engaged():  # Keep the size if someone has scaled the workload up meanwhile.
            self._request("PATCH", {"spec": {"replicas": self._config.replicas}})

    def is_engaged(self) -> bool:
        return self._request("GET").spec.replicas == 0

    def check(self) -> None:
        self._request("GET")
        self._request("PATCH", {}, "?dryRun=All")

    def _request(self, method: str, patch: object = None, query: str = "") -> _Scale:
        client = self._client()
        kind, name = self._config.workload.split("/")
        namespace = self._config.namespace or self._credential("namespace")
        path = f"/apis/apps/v1/namespaces/{namespace}/{kind}s/{name}/scale{query}"
        body = None if patch is None else msgspec.json.encode(patch)
        headers = {
            "Authorization": f"Bearer {self._credential('token')}",
            "Content-Type": "application/merge-patch+json",
        }
        try:
            with client.request(method, path, headers, body) as response:
                if (status := response.status) != 200:
                    cause = _ERROR_MESSAGES.get(status, f"Kubernetes answered with status {status}")
                    raise BrakeError(f"{kind}/{name} in {namespace} cannot be scaled: {cause}")
                return msgspec.json.decode(response.read(), type=_Scale)
        except OSError as error:
            raise BrakeError(f"Kubernetes does not answer ({error.strerror or error})") from None
        except (HTTPException, ValueError, msgspec.DecodeError) as error:
            raise BrakeError(f"the request to Kubernetes failed ({type(error).__name__})") from None

    def _client(self) -> HttpClient:
        host, port = (os.environ.get(f"KUBERNETES_SERVICE_{part}") for part in ("HOST", "PORT"))
        if not host or not port:
            raise BrakeError("the sidecar is not in a pod: KUBERNETES_SERVICE_HOST is not set")
        # From Python 3.13, create_default_context refuses the certificates of older clusters.
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        authority = self._config.service_account / "ca.crt"
        try:
            tls.load_verify_locations(authority)
        except OSError as error:
            raise BrakeError(
                f"{authority} cannot be used ({error.strerror}): the pod must mount its service"
                " account's token"
            ) from None
        return HttpClient(str(Address(host, int(port))), tls, self._config.timeout)

    def _credential(self, name: str) -> str:
        """Read a file of the service account. It is not cached: the kubelet rotates the token."""
        path = self._config.service_account / name
        try:
            return read_secret(path)
        except ValueError as error:
            raise BrakeError(f"{path} {error}") from None
