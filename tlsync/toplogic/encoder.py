"""Writes messages as a TL-Sync sender does."""

from datetime import datetime, timedelta

from tlsync.changeset import Changeset
from tlsync.toplogic.header import NUMBER, VERSION_2

_EPOCH = datetime(1970, 1, 1)
_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", '"': "&quot;"})


def encode(
    changeset: Changeset,
    body: bytes = b"",
    *,
    author: str | None = None,
    message: str | None = None,
) -> bytes:
    """Return the Kafka record's value: version 1 if no previous revision is stated, else 2.0.0.

    `body` is the root's content. Raises ValueError or struct.error unless the origin is an int64.
    """
    header = NUMBER.pack(int(changeset.origin))
    if changeset.previous is not None:
        header = VERSION_2 + header + NUMBER.pack(changeset.previous)
    values = {
        "rev": str(changeset.revision),
        "author": author,
        "date": None if changeset.commit_time_ms is None else _date(changeset.commit_time_ms),
        "message": message,
    }
    attributes = "".join(
        f' {name}="{value.translate(_ESCAPES)}"'
        for name, value in values.items()
        if value is not None
    )
    return b"%b<changeset%b>%b</changeset>" % (header, attributes.encode(), body)


def _date(time_ms: int) -> str:
    return (_EPOCH + timedelta(milliseconds=time_ms)).isoformat(timespec="milliseconds") + "Z"
