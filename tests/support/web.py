"""HTTP requests whose error statuses are answers like any other."""

import json
import urllib.error
import urllib.request
from typing import NamedTuple

_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Response(NamedTuple):
    code: int
    text: str

    def json(self):
        return json.loads(self.text)


def request(url, *, body=None, headers=None, method=None):
    """By default GET, or POST where there is a body: bytes as they are, all else as JSON."""
    if body is not None and not isinstance(body, bytes):
        body = json.dumps(body).encode()
    headers = {"Content-Type": "application/json"} | (headers or {})
    try:
        response = _direct.open(
            urllib.request.Request(url, body, headers, method=method), timeout=30
        )
    except urllib.error.HTTPError as error:
        response = error
    with response:
        return Response(response.status, response.read().decode())
