"""A web server that keeps the JSON posted to it."""

import json
from typing import NamedTuple

from tests.support.local_server import Handler, LocalServer


class Post(NamedTuple):
    path: str
    authorization: str | None
    body: dict


class Inbox(LocalServer):
    def __init__(self):
        super().__init__(_Handler)
        self.posts = []


class _Handler(Handler):
    def do_POST(self):
        body = json.loads(self.read_body())
        self.server.posts.append(Post(self.path, self.headers["Authorization"], body))
        self.answer(200)
