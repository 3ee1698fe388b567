"""As much XML as is needed to read a start tag, in time linear in its size."""

import re

ROOT_OPENING = b"<changeset"
ROOT_CLOSING = b"</changeset>"

# The tags read here have up to four attributes. A hostile one must not fill memory.
_MAX_ATTRIBUTES = 64

_NAME = rb"[\w:.-]++"
_EQUALS = rb"\s*+=\s*+"
_QUOTED = rb"""(?:"[^"<]*+"|'[^'<]*+')"""
_ATTRIBUTE = re.compile(rb"\s++(%b)%b(%b)" % (_NAME, _EQUALS, _QUOTED))

ATTRIBUTES = rb"(?:\s++%b%b%b){0,%d}" % (_NAME, _EQUALS, _QUOTED, _MAX_ATTRIBUTES)
"""A pattern for all that stands between a tag's name and its end."""


def read_attributes(attributes: bytes) -> dict[bytes, bytes]:
    """Split what ATTRIBUTES matched into names and values, which are still escaped."""
    return {name: quoted[1:-1] for name, quoted in _ATTRIBUTE.findall(attributes)}
