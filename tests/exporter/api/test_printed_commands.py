"""The commands that a command prints go to the sidecar that it was given, and names stay names."""

import msgspec
import pytest
from click.testing import CliRunner

from exporter.api.bodies import Answer, Step
from exporter.cli import main
from tests.support.local_server import Handler, LocalServer


def resume(status, answer):
    """What `tlsync resume` prints for this answer, with URL for the sidecar's address."""

    class Sidecar(Handler):
        def do_POST(self):
            self.read_body()
            self.answer(status, msgspec.json.encode(answer))

    with LocalServer(Sidecar) as server:
        arguments = ["resume", "orders", "tlsync", "--url", server.url]
        result = CliRunner().invoke(main, arguments, env={"TLSYNC_TOKEN": "secret"})
    return result.output.replace(server.url, "URL")


def test_a_receiver_named_tlsync_is_no_command():
    step = Step("Stop it", "", ["tlsync stop orders tlsync"])
    lines = resume(200, Answer(True, "tlsync is resumed.", [step])).splitlines()
    assert lines[0] == "tlsync is resumed."
    assert lines[-1].strip() == "tlsync stop --url URL orders tlsync"


@pytest.mark.parametrize("status", [400, 409])
def test_a_refusal_names_the_sidecar_too(status):
    output = resume(status, {"error": "For the plan, run: tlsync recover orders"})
    assert "run: tlsync recover --url URL orders" in output
