"""The commands and SQL of a repair, with every name quoted so that they can be pasted."""

from shlex import join

from exporter.ledger.judging.receiver import Receiver
from exporter.ledger.picture.views import Move
from tlsync import NOTHING

_GLOBAL = """"node" = '__global__'"""


def command(receiver: Receiver, verb: str, *options: str) -> str:
    names = [receiver.stream.name, receiver.settings.name]
    is_like_option = any(name.startswith("-") for name in names)
    words = [*options, "--", *names] if is_like_option else [*names, *options]
    return join(["tlsync", verb, *words])


def reset_offset(bootstrap: str, group: str, topic: str, partition: int, offset: int) -> str:
    where = ["--bootstrap-server", bootstrap, "--group", group, "--topic", f"{topic}:{partition}"]
    how = ["--reset-offsets", "--to-offset", str(offset), "--execute"]
    return join(["kafka-consumer-groups.sh", *where, *how])


def move_by_hand(receiver: Receiver, move: Move) -> str:
    stream, group = receiver.stream, receiver.settings.group
    return reset_offset(stream.bootstrap, group, stream.topic, move.partition, move.to_offset)


def resend_sql(from_nothing: bool) -> list[str]:
    """A sender names its last message as the previous of the first copy, unless told to forget."""
    conditions = ["LIKE 'TLSync.lastSentRevisionAtDate%'"]
    conditions += ["= 'TLSync.lastSendMessageRevision'"] if from_nothing else []
    return [f'DELETE FROM "TL_PROPERTIES" WHERE {_GLOBAL} AND "propKey" {c};' for c in conditions]


def pass_gap_sql(origin: str, after: int, through: int) -> str:
    """It changes nothing until the receiver stands at the gap, so it skips nothing good."""
    key = f"'TLSync.source{int(origin)}.lastProcessedRev'"
    if after == NOTHING:
        return (
            'INSERT INTO "TL_PROPERTIES" ("node", "propKey", "propValue")'
            f" VALUES ('__global__', {key}, '{through}');"
        )
    return (
        f"""UPDATE "TL_PROPERTIES" SET "propValue" = '{through}' WHERE {_GLOBAL}"""
        f""" AND "propKey" = {key} AND "propValue" = '{after}';"""
    )
