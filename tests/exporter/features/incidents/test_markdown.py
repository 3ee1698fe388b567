"""The report as its reader sees it."""

import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt
from msgspec.structs import replace

from exporter.cli import main
from exporter.cli_support.client import Client
from exporter.cli_support.output import printable
from exporter.features.incidents.markdown import render
from exporter.model.commands import Acknowledge, Resume, StopForAlert
from exporter.status.views import LostView, OffsetRangeView
from tests.support.incidents import orders

TEXT = ("text", "code_inline")
EXPECTED = Path(__file__).with_name("report.txt")


def test_a_whole_report(start):
    world = start(orders("crm", "search"))
    world.send(8, 7, committed_at=world.now - 90)
    world.send(9, 8, committed_at=world.now - 60)
    world.settle()
    world.kafka.delete_records(3)
    world.settle()
    world.tick(30)
    world.execute(StopForAlert("crm", "alertmanager"))
    world.tick(4000)
    world.execute(Acknowledge("crm", "ann", "reloaded from the backup"))
    world.execute(Resume("crm", "ann"))
    report = world.report(since="2027-01-01")

    assert re.sub(r"gap [0-9a-f]{8}", "gap 00000000", render(report)) + "\n" == EXPECTED.read_text()


@pytest.mark.parametrize(
    "text",
    [
        *("a|b", "a\\|b", "`a``", "*a* _b_ ~~c~~", "<img src=x>", "&amp;", "a\\", "# a", "$a$"),
        *("[a](http://b.example)", "http://b.example", "www.b.example", "@ann", "a@b.example"),
        *("one\ntwo\r\n\n- three", "\x1b[31m", ":100: a", "__init__", "plain_text, (ü)."),
    ],
)
def test_what_users_wrote_stays_text(start, text):
    world = start()
    world.lose_and_accept()
    report = world.report()
    (incident,) = report.incidents

    def tokens(text):
        lost = LostView([OffsetRangeView(0, 1, 2)], 0, {text: 1}, 1, 2, text, text, [text])
        gap = replace(incident.gaps[0], origin=text, receiver=text, lost=lost)
        event = replace(incident.timeline[1], stream=text, receiver=text, who=text, detail=text)
        own = replace(incident, stream=text, topic=text, receivers=[text], gaps=[gap])
        changed = replace(report, stream=text, warnings=[text], other_actions=[event])
        markdown = render(replace(changed, incidents=[replace(own, timeline=[event])]))
        blocks = MarkdownIt().enable(["table", "strikethrough"]).parse(markdown)
        inline = [each for block in blocks for each in block.children or ()]
        markup = [each.type for each in (*blocks, *inline) if each.type not in TEXT]
        bare = "".join(each.content for each in inline if each.type == "text")
        return markup, "".join(each.content for each in inline), bare

    (markup, shown, bare), (plain_markup, plain_shown, _) = tokens(text), tokens("NAME")

    assert markup == plain_markup
    assert shown == plain_shown.replace("NAME", printable(text))
    assert not any(link in bare for link in ("://", "www.", "@", ":100:", "$"))


def test_the_command_exits_1_until_the_receiver_is_resumed(start, monkeypatch):
    world = start(orders("a/b &c", stop_on_gap=True))

    def get(client, path, kind):
        return client.decode(world.client.get(path).data, kind)

    def run(*options):
        return CliRunner().invoke(main, ["report", "orders", "a/b &c", *options])

    monkeypatch.setattr(Client, "get", get)
    assert (run().exit_code, run().output.splitlines()[-1]) == (0, "No incidents.")
    world.lose()
    world.execute(Acknowledge("a/b &c", "ann", "reloaded"))
    assert run().exit_code == 1 and "acknowledged, **not resumed**" in run().output
    world.execute(Resume("a/b &c", "ann"))
    done = run("--json", "--since", "2027-01-15 09:00 +02:00")
    assert done.exit_code == 0
    assert json.loads(done.output)["incidents"][0]["gaps"][0]["through"] == "8"
