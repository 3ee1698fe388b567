"""Checks each receiver's open gaps against the vault, again and again, in a thread of its own."""

from msgspec import Struct

from exporter.core.snapshot import ReceiverSnapshot
from exporter.features.vault.coverage import covered_spans
from exporter.features.vault.records import VaultError
from exporter.features.vault.settings import VaultSettings
from exporter.features.vault.store import opened
from exporter.formats import Format
from exporter.model.commands import Command
from exporter.workers import StreamClient

MIN_INTERVAL = 1.0
MAX_SHARE = 0.05  # Of the time, as a check reads all that was lost.


class Coverage(Struct, frozen=True):
    of: object  # The `losses_of` that were checked.
    problem: str | None


class RecordCoverage(Command[None], frozen=True):
    receiver: str
    coverage: Coverage


def losses_of(receiver: ReceiverSnapshot) -> object:
    return receiver.lost_ranges, [(gap.id, gap.after, gap.through) for gap in receiver.gaps]


def check_repeatedly(settings: VaultSettings, format: Format, client: StreamClient) -> None:
    """Blocks until told to stop."""
    due_at: dict[str, float] = {}
    while not client.stopping.is_set():
        snapshot, ledger = client.engine.snapshot, client.ledger
        for name, receiver in ledger.receivers.items() if ledger else ():
            if not ledger or not receiver.gaps or (began := client.now()) < due_at.get(name, 0):
                continue
            try:
                with opened(settings) as store:
                    covered_spans(store, format, ledger, receiver)
                problem = None
            except VaultError as error:
                problem = str(error)
            due_at[name] = client.now() + max(MIN_INTERVAL, (client.now() - began) / MAX_SHARE)
            client.execute(RecordCoverage(name, Coverage(losses_of(receiver), problem)))
        client.engine.wait_for_snapshot(snapshot)
