"""Copies and deletions reach every group on a topic, so each one is checked, watched or not."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing

from confluent_kafka import KafkaError, KafkaException

from exporter.core.snapshot import LedgerSnapshot, ReceiverSnapshot
from exporter.features.repair.errors import RepairError
from exporter.model.commands import CheckDeletion, Move, Obstacle
from exporter.model.records import Offsets
from exporter.sources.clients import Connection
from exporter.sources.lister import Lister
from exporter.status.wording import listed

Ledgers = Mapping[str, LedgerSnapshot]


def groups_on_topic(connection: Connection, topic: str) -> dict[str, Offsets]:
    """The commits of each group that has any on the topic, or members that read it. It blocks."""
    with closing(Lister(connection.properties)) as lister:
        try:
            listing = lister.names()
        except KafkaException as error:
            if error.args[0].code() == KafkaError._UNSUPPORTED_FEATURE:
                return {}  # librdkafka's embedded broker, on which the demo runs.
            why = error.args[0].str()
            raise RepairError(f"The groups on the topic cannot be listed: {why}.") from None
        if listing.other_groups is None:
            raise RepairError("The Streams groups on the topic cannot be listed.")
        names = [*listing.groups, *listing.other_groups]
        commits, described = lister.commits(names), lister.describe(names)
    found = {}
    for group, own in commits.items():
        if isinstance(own, KafkaError):
            raise RepairError(f"The commits of the group {group} cannot be read: {own.str()}.")
        offsets = {partition: offset for (name, partition), offset in own.items() if name == topic}
        if offsets or (group in described and topic in described[group].owners):
            found[group] = offsets
    return found


def on_same_topic(own: LedgerSnapshot, ledgers: Ledgers) -> list[LedgerSnapshot]:
    """Its own comes first."""

    def topic(ledger: LedgerSnapshot) -> tuple[str, str]:
        return ledger.identity.cluster_id or ledger.settings.bootstrap, ledger.settings.topic

    others = (each for name, each in ledgers.items() if name != own.settings.name)
    return [own, *(each for each in others if topic(each) == topic(own))]


def takes_copies(ledger: LedgerSnapshot, receiver: ReceiverSnapshot) -> bool:
    """Whether it ends up right after copies of what it already has."""
    return receiver.settings.idempotent or (receiver.checks_order and ledger.settings.chained)


def why_copies_harm(
    ledgers: list[LedgerSnapshot], groups: Mapping[str, Offsets], moved_to_copies: set[str]
) -> str | None:
    """`moved_to_copies` are the groups that need every one of them, and will read nothing else."""
    watched = [(ledger, each) for ledger in ledgers for each in ledger.receivers.values()]
    # A recreated topic has lost its commits, so Kafka no longer shows all of its groups.
    present = groups.keys() | {each.settings.group for _, each in watched if each.has_committed}
    safe = {each.settings.group for ledger, each in watched if takes_copies(ledger, each)}
    if not (harmed := sorted(present - safe - moved_to_copies)):
        return None
    return (
        f"The group{'s' if harmed[1:] else ''} {listed(harmed)} would get records again, or out of"
        " order. Configure each as a receiver with `idempotent` or `checks_order` if it is so, or"
        " give --to-topic or --force."
    )


def watched_groups(ledgers: list[LedgerSnapshot]) -> list[str]:
    receivers = (each for ledger in ledgers for each in ledger.settings.receivers)
    return sorted({each.group for each in receivers})


def deletion_obstacles(
    ledgers: list[LedgerSnapshot],
    moves: list[Move],
    execute: Callable[[str, CheckDeletion], Obstacle | None],
) -> Iterator[Obstacle]:
    """Of the other streams on the topic. The first stream's own are in its plan."""
    before = {move.partition: move.to_offset for move in moves}
    for index, ledger in enumerate(ledgers[1:], 1):
        name = ledger.settings.name
        if found := execute(name, CheckDeletion(before, watched_groups(ledgers[:index]))):
            yield Obstacle(found.kind, found.origins, receiver=f"{found.receiver} of {name}")


def why_deletion_harms(
    groups: Mapping[str, Offsets], watched: list[str], moves: list[Move]
) -> str | None:
    behind = [
        group
        for group, commits in sorted(groups.items())
        if group not in watched and any(commits.get(m.partition, 0) < m.to_offset for m in moves)
    ]
    if not behind:
        return None
    return (
        f"The sidecar does not watch {listed(behind)}, which would lose records that are not"
        " committed yet. To delete them all the same, give --force."
    )
