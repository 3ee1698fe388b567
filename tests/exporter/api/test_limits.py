"""No client can hold the server: not by a slow request, and not by leaving its answer unread."""

import socket
from contextlib import ExitStack
from http.client import HTTPResponse

import pytest
from flask import Flask, request

from exporter.api import limits
from exporter.api.server import Server
from exporter.config.values import Address
from tests.support import web
from tests.support.waiting import wait_for

HALF_A_BODY = b"POST /echo HTTP/1.1\r\nHost: a\r\nContent-Length: 10\r\n\r\n12345"
MORE_THAN_THREADS = 30


@pytest.fixture
def server():
    app = Flask(__name__)
    app.post("/echo", endpoint="echo")(lambda: request.input_stream.read())
    app.get("/large", endpoint="large")(lambda: (b"x" * (1 << 18) for _ in range(64)))
    server = Server(Address("127.0.0.1", 0))
    server.start(app)
    yield server
    server.stop()


@pytest.fixture
def connect(server):
    def connect(data):
        address = ("127.0.0.1", int(server.url.rpartition(":")[2]))
        connection = stack.enter_context(socket.create_connection(address, timeout=30))
        connection.sendall(data)
        return connection

    with ExitStack() as stack:
        yield connect


def answer_on(connection):
    with HTTPResponse(connection) as response:
        response.begin()
        return response.status, response.read()


@pytest.mark.parametrize(
    "unfinished",
    [HALF_A_BODY, HALF_A_BODY[:20], b"GET /large HTTP/1.1\r\nHost: a\r\n\r\n"],
    ids=["half a body", "half the headers", "an unread answer"],
)
def test_unfinished_requests_delay_no_other(monkeypatch, connect, unfinished):
    monkeypatch.setattr(limits, "REQUEST_TIMEOUT", 600)
    for _ in range(MORE_THAN_THREADS if b"large" not in unfinished else 11):
        connect(unfinished)

    assert answer_on(connect(HALF_A_BODY + b"67890")) == (200, b"1234567890")


@pytest.mark.parametrize(("data", "part"), [(HALF_A_BODY, b"body"), (HALF_A_BODY[:20], b"headers")])
def test_an_unfinished_request_is_answered_with_408_and_closed(monkeypatch, connect, data, part):
    monkeypatch.setattr(limits, "REQUEST_TIMEOUT", 1)
    connection = connect(data)

    assert answer_on(connection) == (
        408,
        b'{"error": "The %s did not arrive within 1 s."}\n' % part,
    )
    assert connection.recv(1) == b""


def test_a_connection_that_sends_nothing_is_closed(monkeypatch, connect):
    monkeypatch.setattr(limits, "REQUEST_TIMEOUT", 0.1)
    assert connect(b"").recv(1) == b""


def test_a_client_that_does_not_read_is_dropped(monkeypatch, server, connect):
    monkeypatch.setattr(limits, "RESPONSE_TIMEOUT", 0.1)
    connect(b"GET /large HTTP/1.1\r\nHost: a\r\n\r\n").recv(1)
    wait_for(lambda: len(server._server.server_state.connections), equals=0)


def test_large_bodies_share_a_limit_that_leaves_small_ones_alone(monkeypatch, server, connect):
    monkeypatch.setattr(limits, "MAX_BUFFERED_BYTES", 0)
    size = 2 * limits.SMALL_BODY_BYTES
    large = b"POST /echo HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n" % (size + 1)

    assert answer_on(connect(large + b"x" * size))[0] == 503
    assert web.request(f"{server.url}/echo", body={}).code == 200
