"""Serves the manual as web pages, so that an alert's runbook opens with no internet.

A page keeps its file's name and GitHub's anchors, so the manual's own links work unchanged.
"""

import re
from functools import cache
from html import escape
from pathlib import Path

from flask import Blueprint, Response, abort, send_file

from exporter import bundled_files

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title} · tlsync</title>
<link rel="icon" href="{root}static/icon.svg">
<link rel="stylesheet" href="{root}docs/manual.css">
<nav><a href="{root}./">Monitor page</a> <a href="{root}docs/runbook.md">Runbook</a></nav>
<main>{body}</main>
</html>
"""


def manual_routes() -> Blueprint:
    routes, files = Blueprint("manual", __name__), bundled_files.files()

    @routes.get("/docs/manual.css")
    def stylesheet() -> Response:
        return send_file(Path(__file__).with_name("static") / "manual.css")

    @routes.get("/docs/<path:name>")
    def page(name: str) -> Response:
        if (file := files.get(f"docs/{name}")) is None:
            abort(404, f"The manual has no page {name!r}. The runbook is /docs/runbook.md.")
        if file.suffix != ".md":
            return send_file(file)
        return Response(_render(file, depth=name.count("/") + 1), mimetype="text/html")

    return routes


@cache
def _render(file: Path, depth: int) -> str:
    """`depth` is how many folders lie between the sidecar's root and the page."""
    from markdown_it import MarkdownIt  # Only now, to keep it out of an idle sidecar's memory.

    markdown, root = MarkdownIt("js-default"), "../" * depth
    tokens = markdown.parse(file.read_text(encoding="utf-8"))
    for index, token in enumerate(tokens):
        token.attrs.pop("style", None)  # A column's alignment, which the page's policy forbids.
        if token.type == "heading_open":
            token.attrSet("id", _anchor(tokens[index + 1].content))
        for child in token.children or ():
            if str(child.attrs.get("href")).startswith(root):  # A source file, which is not served.
                del child.attrs["href"]
    body = markdown.renderer.render(tokens, markdown.options, {})
    return _PAGE.format(title=escape(tokens[1].content), root=root, body=body)


def _anchor(heading: str) -> str:
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
