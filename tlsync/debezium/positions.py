"""Each connector's place in its database's log, as one number that follows the order of commits.

`lsn` and `scn` alone go backwards in normal use, since a transaction is sent when it commits.
"""

import re
from zlib import crc32

from tlsync._json import to_int
from tlsync.debezium.envelope import Envelope, Source

_BINLOG = ("mysql", "mariadb")
_LSN_PAIR = ("sqlserver", "db2")
_LOW_64 = 2**64 - 1

# PostgreSQL's source.sequence: the LSN of the previous commit, then the event's own LSN.
_match_sequence = re.compile(r'\[ ?(?:null|"(\d{1,20})"), ?"(\d{1,20})" ?\]').match
_match_lsn = re.compile(r"[0-9a-fA-F]{8}:[0-9a-fA-F]{8}:[0-9a-fA-F]{4,16}").fullmatch


def connector_of(source: Source) -> str:
    """A flattened row seldom names its connector, but the fields of its position show it."""
    if source.connector is not None:
        return source.connector
    if source.sequence:
        return "postgresql"
    if source.commit_scn:
        return "oracle"
    if source.commit_lsn:
        return "sqlserver" if len(str(source.commit_lsn)) == 22 else "db2"
    return "mysql" if source.file else ""


def position_and_digest(
    connector: str, event: Envelope, source: Source, content: int
) -> tuple[int, int] | tuple[None, None]:
    if connector == "postgresql":
        if sequence := _match_sequence(source.sequence or ""):
            # The digest omits the previous commit's LSN, which a connector restart may lose.
            lsn = int(sequence[2])
            return int(sequence[1] or 0) << 64 | lsn, hash((lsn, content))
    elif connector == "oracle":
        if (commit := to_int(str(source.commit_scn))) is not None:
            within = f"{source.scn} {source.rs_id} {source.ssn}".encode(errors="replace")
            return commit, hash((commit, crc32(within), content))
    elif connector in _LSN_PAIR:
        if (commit := _lsn(source.commit_lsn)) is not None:
            change, serial = _lsn(source.change_lsn) or 0, source.event_serial_no or 0
            return commit << 128 | change, hash((commit, change, serial, content))
    else:
        file, pos = to_int(str(source.file).rpartition(".")[2]), to_int(str(source.pos))
        if file and pos is not None:
            # In a compressed transaction all events share `pos`, and `row` begins again with each.
            order = event.transaction.data_collection_order if event.transaction else 0
            return binlog_position(file, pos), hash((file, pos, source.row or 0, order, content))
    return None, None


def binlog_position(file: int, pos: int) -> int:
    return (file << 40 | pos) << 20  # Saved states hold positions of this scale.


def describe_position(connector: str, position: int) -> str:
    """As the database's own tools write it."""
    if connector == "postgresql":
        return "%X/%X" % divmod(position & _LOW_64, 2**32)  # noqa: UP031
    if connector in _BINLOG:
        return "%06d:%d" % divmod(position >> 20, 2**40)  # noqa: UP031
    if connector in _LSN_PAIR:
        digits = f"{position >> 128:0{20 if connector == 'sqlserver' else 32}x}"
        return f"{digits[:8]}:{digits[8:16]}:{digits[16:]}"
    return str(position)


def _lsn(text: str | int | None) -> int | None:
    return int(str(text).replace(":", ""), 16) if _match_lsn(str(text)) else None
