"""Reads a data stream's status and configuration."""

import re
from http.client import HTTPException
from typing import Any
from zlib import crc32

import msgspec

from exporter.features.datastreams.commands import RecordServiceInfo, reconnect_requests
from exporter.features.datastreams.endpoint import SocketEndpoint, why_unreachable
from exporter.features.datastreams.state import ServiceInfo
from exporter.http_client import HttpClient
from exporter.workers import StreamClient

MAX_BYTES = 8 << 20  # A list of streams, each with 1,024 rules.
MAX_KEYS = 100
DEFAULT_QUALITY = "exactlyOnce"

_NO_SETTINGS = {"$schema", "links", "messages", "status"}


class _RequestError(Exception):
    def __init__(self, message: str, status: int | None = None) -> None:
        self.message, self.status = message, status


def poll_service(endpoint: SocketEndpoint, client: StreamClient) -> None:
    refused = None
    while not client.stopping.is_set():
        # A wrong password is not tried again unasked, as that could lock the account.
        if (attempt := (endpoint.file_versions(), reconnect_requests(client))) != refused:
            info, is_refused = describe(endpoint)
            refused = attempt if is_refused else None
            client.execute(RecordServiceInfo(info))
        client.stopping.wait(endpoint.config.rest_interval)


def describe(endpoint: SocketEndpoint) -> tuple[ServiceInfo, bool]:
    """Return what the service says, and whether it refused the credentials."""
    status = None  # It is asked for first, since it needs a lesser role than the configuration.
    try:
        status = _status(_get(endpoint, endpoint.path.rpartition("/")[0]), endpoint.name)
        config = _get(endpoint, endpoint.path)
    except _RequestError as error:
        return ServiceInfo(status, problem=error.message), error.status == 401
    fingerprints = {
        _word(key): crc32(msgspec.json.encode(config[key], order="sorted"))
        for key in sorted(config.keys() - _NO_SETTINGS)[:MAX_KEYS]
    }
    quality = _word(config.get("qualityOfService", DEFAULT_QUALITY))
    return ServiceInfo(status, quality, fingerprints=fingerprints), False


def _status(listing: dict[str, Any], name: str) -> str | None:
    items = listing.get("items")
    for item in items if isinstance(items, list) else ():
        if isinstance(item, dict) and str(item.get("name")).lower() == name.lower():
            return _word(item["status"]).lower() if "status" in item else None
    return None


def _word(value: object) -> str:
    """Let only a plain word through, since it becomes a metric label and part of a sentence."""
    return value if isinstance(value, str) and re.fullmatch(r"\w{1,40}", value) else "other"


def _get(endpoint: SocketEndpoint, path: str) -> dict[str, Any]:
    host = endpoint.host
    try:
        headers, tls = endpoint.login()
    except ValueError as error:
        raise _RequestError(f"The sidecar cannot log in: {error}.") from None
    client = HttpClient(host, tls, endpoint.config.timeout)
    headers["Accept"] = "application/json"
    try:
        with client.request("GET", path or "/", headers) as response:
            status, body = response.status, response.read(MAX_BYTES + 1)
    except OSError as error:
        raise _RequestError(f"{host} {why_unreachable(error)}") from None
    except HTTPException as error:
        raise _RequestError(f"{host} gave no HTTP answer ({type(error).__name__}).") from None
    if status != 200:
        advice = " Grant the role Operator, or set rest: false." if status == 403 else ""
        raise _RequestError(f"{host} answered GET {path} with HTTP {status}.{advice}", status)
    if len(body) > MAX_BYTES:
        raise _RequestError(f"{host} answered GET {path} with over {MAX_BYTES:,} bytes.")
    try:
        answer = msgspec.json.decode(body, type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise _RequestError(f"{host} answered GET {path} with no JSON object.") from None
    inner = answer.get("response")  # The manual's examples have this envelope, its schemas do not.
    return inner if isinstance(inner, dict) else answer
