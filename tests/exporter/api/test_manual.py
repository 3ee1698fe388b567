"""The manual, as the sidecar serves it."""

import re
from html import unescape
from urllib.parse import urldefrag, urljoin

import pytest

from exporter import bundled_files
from exporter.api.app import base_app
from exporter.api.auth import Tokens

PAGES = [name for name in bundled_files.files() if re.fullmatch(r"docs/.*\.md", name)]


@pytest.fixture(scope="module")
def client():
    return base_app(Tokens([]), {}, static_folder="static").test_client()


@pytest.mark.parametrize("name", PAGES)
def test_every_link_picture_and_anchor_of_a_page_is_served(client, name):
    page = client.get(f"/{name}")
    assert page.mimetype == "text/html"

    for link in re.findall(r'<\w+ [^>]*(?:href|src)="([^"]*)"', page.text):
        path, anchor = urldefrag(urljoin(f"/{name}", unescape(link)))
        if "://" not in path and path != "/":
            with client.get(path) as target:
                assert target.status_code == 200, link
                assert not anchor or f' id="{anchor}"' in target.text, link


def test_the_runbook_has_its_title_commands_and_anchors(client):
    page = client.get("/docs/runbook.md").text

    assert "<title>Runbook · tlsync</title>" in page
    assert '<h3 id="tlsyncgap">TLSyncGap</h3>' in page
    assert re.search(r"<code[^>]*>tlsync recover ", page)


@pytest.mark.parametrize(
    "path", ["nothing.md", "../pyproject.toml", "%2e%2e/alerts/prometheus.yml"]
)
def test_nothing_else_is_served(client, path):
    response = client.get(f"/docs/{path}")

    assert response.status_code == 404
    assert "/docs/runbook.md" in response.json["error"]
