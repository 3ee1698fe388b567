"""Whether the vault holds all that a receiver's gaps need."""

from collections.abc import Iterable, Iterator
from itertools import islice

from exporter.core.log import ranges
from exporter.core.log.chain import base_revision
from exporter.core.log.ranges import RevisionRange
from exporter.core.snapshot import LedgerSnapshot, ReceiverSnapshot
from exporter.features.vault.history import Spans, locate, read_history
from exporter.features.vault.records import KafkaRecord, RecordMessage, VaultError
from exporter.features.vault.store import VaultStore
from exporter.formats import Format
from exporter.model.gaps import Cause, Gap
from exporter.status.wording import revision_range
from tlsync import Changeset


def why_never_held(gap: Gap, is_chained: bool) -> str | None:
    """Why no vault could repair the gap, whatever it holds."""
    if gap.cause in (Cause.CONFLICT, Cause.INCONSISTENT):
        return f"The sender has gone back, so a replay for gap {gap.id} would bring back old data."
    if gap.cause not in (Cause.DELETED, Cause.RESET):
        return f"Kafka did not lose the records of gap {gap.id}, so the vault cannot help with it."
    if is_chained and gap.origin is None:
        return f"The revisions of gap {gap.id} are not known, so no replay could be verified."
    return None


def covered_spans(
    store: VaultStore, format: Format, ledger: LedgerSnapshot, receiver: ReceiverSnapshot
) -> Spans:
    """As `locate`, once every lost record has been read and checked. Raises VaultError."""
    for gap in receiver.gaps:
        if why := why_never_held(gap, format.chained):
            raise VaultError(why)
    if not (spans := locate(store, receiver.lost_ranges)):
        raise VaultError("The vault lacks lost records that the sidecar had not read.")
    held: dict[str, list[RevisionRange]] = {}
    for partition, (start, end) in spans.items():
        records = (record for _, record in read_history(store, partition, start, end))
        for each in changesets_of(format, partition, records):
            own = held.setdefault(each.origin, [])
            # A legacy changeset has no link, so the positions are all that can be checked.
            after = -1 if each.previous is None else base_revision(each)
            ranges.add(own, RevisionRange(after, each.revision))
    for gap in receiver.gaps:
        # On several partitions, a gap also spans the changesets that are still in the others.
        if gap.origin is not None and not ledger.chains[gap.origin].multi_partition:
            _require_revisions(gap, held.get(gap.origin, []))
    return spans


def changesets_of(
    format: Format, partition: int, records: Iterable[KafkaRecord]
) -> Iterator[Changeset]:
    """It reads all the records, even in a format that has no changesets."""
    remaining = iter(records)
    while batch := [RecordMessage(partition, each) for each in islice(remaining, 100)]:
        if format.chained:
            yield from (each.changeset for each in format.read(batch).records if each.changeset)


def _require_revisions(gap: Gap, held: list[RevisionRange]) -> None:
    assert gap.after is not None and gap.through is not None
    lacking = [RevisionRange(gap.after, gap.through)]
    for each in held:
        ranges.remove(lacking, each.after, each.through)
    if lacking:
        revisions = revision_range(lacking[0].after, lacking[0].through)
        raise VaultError(
            f"The vault lacks part of the gap: the revisions {revisions} of origin {gap.origin}."
        )
