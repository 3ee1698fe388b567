"""Does what a person does with `tlsync recover` and `tlsync resume`, through the same routes."""

from urllib.request import ProxyHandler, Request, build_opener

import msgspec

from exporter.ledger.picture.views import Move, Recovery

TIMEOUT = 30


class Operator:
    def __init__(self, receiver_url: str, token: str) -> None:
        self._url = receiver_url
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self._opener = build_opener(ProxyHandler({}))

    def moves(self) -> list[Move]:
        return msgspec.json.decode(self._request("recovery"), type=Recovery).moves

    def announce(self, moves: list[Move]) -> None:
        self._request("recover", {"reason": "the sender has sent again", "moves": moves})

    def resume(self) -> None:
        self._request("resume", {"reason": "the gap is repaired"})

    def _request(self, route: str, body: object = None) -> bytes:
        data = None if body is None else msgspec.json.encode(body)
        request = Request(f"{self._url}/{route}", data, self._headers)
        with self._opener.open(request, timeout=TIMEOUT) as response:
            content: bytes = response.read()
            return content
