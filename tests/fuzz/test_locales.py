"""A command does not crash on a terminal that lacks the letters of a name."""

import json
import os
import subprocess
import sys
from pathlib import Path
from threading import Thread

import pytest
from werkzeug.serving import make_server

from exporter.api.auth import Tokens
from exporter.runtime.service import build_app
from tests.fuzz.harness import TopicHarness
from tests.support.message import Message
from tlsync import Changeset, HeadersFormat

ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
LATIN_1 = {"PYTHONIOENCODING": "latin-1"}


@pytest.fixture(scope="module")
def tlsync():
    harness = TopicHarness("headers")
    chain = Changeset("书店", 1, -1), Changeset("书店", 9, 8)
    harness.read([Message(b"", HeadersFormat().encode(each)) for each in chain])
    harness.poll(1)
    harness.turn()
    server = make_server("127.0.0.1", 0, build_app(harness, harness.wiring, Tokens([])))
    Thread(target=server.serve_forever, args=[0.05], daemon=True).start()

    def run(locale, *arguments):
        url = f"http://127.0.0.1:{server.port}"
        command = [Path(sys.executable).with_name("tlsync"), *arguments, "--url", url]
        variables = os.environ | locale | {"TLSYNC_TOKEN": "any"}
        return subprocess.run(command, env=variables, capture_output=True)

    yield run
    server.shutdown()


def test_letters_that_the_terminal_lacks_are_escaped(tlsync):
    done = tlsync(ASCII, "status")

    assert (done.returncode, done.stderr) == (1, b"")
    assert rb"\u4e66\u5e97" in done.stdout


def test_json_is_utf_8_on_any_terminal(tlsync):
    done = tlsync(LATIN_1, "status", "--json")

    assert "书店" in str(json.loads(done.stdout.decode()))


def test_an_argument_that_the_locale_cannot_read_is_refused(tlsync):
    done = tlsync(ASCII, "stop", "shop", "crm", "--reason", "Prüfung".encode())

    assert done.returncode == 2
    assert b"is not text in this locale" in done.stderr
