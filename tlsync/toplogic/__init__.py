"""TopLogic's TL-Sync messages.

    version 2:  TL-Sync;2.0.0;  system id  previous revision  <changeset ...>...</changeset>
    version 1:                  system id                     <changeset ...>...</changeset>

Both numbers are 8 bytes, big-endian and signed. The XML is UTF-8. Its attribute values never hold
a bare `<`, so tags can be found by searching, with no XML parser.
"""

from tlsync.toplogic.counter import MAX_TABLE_LENGTH, MAX_TABLES, count_operations
from tlsync.toplogic.decoder import decode, decode_columns
from tlsync.toplogic.encoder import encode
from tlsync.toplogic.header import version

__all__ = [
    "MAX_TABLES",
    "MAX_TABLE_LENGTH",
    "count_operations",
    "decode",
    "decode_columns",
    "encode",
    "version",
]
