"""A GoldenGate Data Streams service on loopback, written from Oracle's manual.

What the manual leaves open is an attribute, so that a test can have it both ways.
"""

import json
import logging
import socket
import time
from base64 import b64encode
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from threading import Condition, Thread
from urllib.parse import parse_qs, urlsplit

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from tests.support.ports import free_port
from tests.support.waiting import wait_for

PATH = "/services/v2/stream"
TABLE = "SHOP.ORDERS"
ROW = "Secret Street"


def pos(number):
    """It needs percent-encoding, and does not sort as its number does."""
    return f"p0s+/{number * 7919 % 100_003}&{number}=="


class DataStreams:
    def __init__(self, *, name="sales", tls=None, **overrides):
        self.name, self.password, self.status = name, "first-pa55", "running"
        self.config = {"source": {"trail": "aa"}, "qualityOfService": "exactlyOnce"}
        self.sends_position_again = False
        self.binary = False
        self.lost_as = "error"  # Or "close", or "silence".
        self.op_ts = lambda at: datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%d %H:%M:%S.%f")
        self.envelope = True
        self.refusal = None  # An HTTP status for every handshake.
        self.may_read_config = True
        assert overrides.keys() <= vars(self).keys()
        vars(self).update(overrides)

        self.begins = []  # Of every handshake, whether it succeeded or not.
        self.refused_logins = 0
        self.columns = ["ID", "STREET"]
        self._trail, self._purged = [], 0  # Times and records.
        self._appended, self._sockets = Condition(), set()
        self._port, self._tls, self._server = free_port(), tls, None
        self.url = f"{'wss' if tls else 'ws'}://127.0.0.1:{self._port}{PATH}/{name}"

    def __enter__(self):
        self._server = serve(
            self._stream,
            "127.0.0.1",
            self._port,
            ssl=self._tls,
            process_request=self._answer,
            ping_interval=None,
            close_timeout=1,
            logger=logging.Logger("quiet", logging.CRITICAL),
        )
        Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.drop()
        self._server.shutdown()

    def commit(self, *numbers, op="INSERT", size=0, ago=0):
        """One record for each number, which gives its position. They travel in one message."""
        with self._appended:
            for number in numbers:
                now = time.time()
                record = {"qual_table": TABLE, "op_type": op, "op_ts": self.op_ts(now - ago)}
                row = {"ID": len(self._trail), "STREET": ROW + "x" * size}
                self._trail.append((now, record | {"pos": pos(number), "after": row}))
            self._appended.notify_all()

    def purge(self):
        self._purged = len(self._trail)

    def send(self, message):
        for each in list(self._sockets):
            each.send(message)

    def drop(self, code=None):
        """With no code, as a network does."""
        for each in list(self._sockets):
            with suppress(OSError):
                each.close(code) if code else each.socket.shutdown(socket.SHUT_RDWR)

    @contextmanager
    def frozen(self):
        """The connection stays open, and not even a ping is answered."""
        with self.wait_for_socket().protocol_mutex:
            yield

    def wait_for_socket(self):
        return wait_for(lambda: next((s for s in list(self._sockets) if not s.close_code), None))

    def _answer(self, connection, request):
        url, headers = urlsplit(request.path), request.headers
        is_upgrade = headers.get("Upgrade") == "websocket"
        if is_upgrade:
            (begin,) = parse_qs(url.query)["begin"]
            self.begins.append(begin)
        login = b64encode(f"monitor:{self.password}".encode()).decode()
        if self.password and headers.get("Authorization") != f"Basic {login}":
            self.refused_logins += 1
            return connection.respond(401, "")
        if url.path == PATH:
            return self._json(connection, {"items": [{"name": self.name, "status": self.status}]})
        if url.path != f"{PATH}/{self.name}":
            return connection.respond(404, "")
        if not is_upgrade:
            is_allowed = self.may_read_config
            return (
                self._json(connection, self.config) if is_allowed else connection.respond(403, "")
            )
        if self.refusal:
            return connection.respond(self.refusal, "")
        connection.index = self._index(begin)
        if connection.index is None and self.lost_as == "error":
            return connection.respond(400, f"OGG-02980 No record matches {begin}")
        return None

    def _json(self, connection, body):
        wrapped = {"$schema": "api:standardResponse", "response": body, "messages": []}
        return connection.respond(200, json.dumps(wrapped if self.envelope else body))

    def _index(self, begin):
        trail = list(enumerate(self._trail))[self._purged :]
        if begin in ("now", "earliest"):
            return len(self._trail) if begin == "now" else self._purged
        with suppress(ValueError):
            since = datetime.fromisoformat(begin).timestamp()
            return next((index for index, (at, _) in trail if at >= since), len(self._trail))
        if found := [index for index, (_, record) in trail if record["pos"] == begin]:
            return found[0] if self.sends_position_again else found[-1] + 1
        return self._purged if self.config["qualityOfService"] == "atMostOnce" else None

    def _stream(self, connection):
        index = connection.index
        if index is None and self.lost_as == "close":
            connection.close(1011, f"OGG-02980 No record matches {self.begins[-1]}")
            return
        self._sockets.add(connection)
        with suppress(ConnectionClosed):
            if index is not None:
                self._send(connection, self._metadata())
            while connection.close_code is None:
                with self._appended:
                    if index is None or index == len(self._trail):
                        self._appended.wait(0.05)
                        continue
                    records, index = [record for _, record in self._trail[index:]], len(self._trail)
                self._send(connection, records)
        self._sockets.discard(connection)

    def _metadata(self):
        columns = [{"name": name} for name in self.columns]
        return [
            {"$schema": "http://json-schema.org/draft-07/schema#", "properties": {}},
            {"op_type": "STREAM_METADATA"},
            {"op_type": "OBJECT_METADATA", "qual_table": TABLE, "columns": columns},
        ]

    def _send(self, connection, records):
        if self.config.get("cloudEventsFormat"):
            records = [{"specversion": "1.0", "id": "1", "data": each} for each in records]
        text = json.dumps(records)
        connection.send(text.encode() if self.binary else text)
