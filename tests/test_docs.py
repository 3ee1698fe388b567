"""The manual's links lead somewhere, and it names every command."""

import re
from pathlib import Path

import click
import pytest

from exporter.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text())


def links(page):
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if "://" not in link]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_has_its_target(page):
    for link in links(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_names_every_page_and_command():
    assert {page.relative_to(ROOT).as_posix() for page in PAGES[1:]} <= {
        link.partition("#")[0] for link in links(PAGES[0])
    }
    assert set(main.list_commands(click.Context(main))) <= set(
        re.findall(r"`([\w-]+)`", prose(PAGES[0]))
    )
