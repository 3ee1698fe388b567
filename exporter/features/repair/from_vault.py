"""The replay of a repair, from the checks before it to the record of what was verified."""

from collections.abc import Iterator
from contextlib import ExitStack

from exporter.core.snapshot import ReceiverSnapshot
from exporter.features.repair.copies import Copies, Size, check_copies
from exporter.features.repair.errors import RepairError
from exporter.features.repair.groups import on_same_topic, takes_copies, why_copies_harm
from exporter.features.repair.progress import RepairProgress
from exporter.features.repair.replay import Replay
from exporter.features.repair.resources import RepairResources
from exporter.features.repair.senders import SenderControl
from exporter.features.repair.writer import TopicLimits, TopicWriter
from exporter.features.vault.coverage import covered_spans
from exporter.features.vault.generations import is_current
from exporter.features.vault.history import Spans, merged, read_history
from exporter.features.vault.records import KafkaRecord, VaultError, VaultPosition, VaultUnreachable
from exporter.features.vault.store import VaultStore
from exporter.model.gaps import Cause, GapState
from exporter.status.wording import counted

MAX_PAUSES = 3
SAVE_DELAY = 3.0  # Seconds for which the vault may yet be saving the last of the lost records.

_CHECK, _REPLAY = "Check the vault, the topic and its groups", "Replay from the vault"


class NotCovered(RepairError):
    """The vault lacks what a gap needs. Nothing was written."""


class VaultReplay:
    """Raises RepairError or VaultError."""

    def __init__(
        self,
        progress: RepairProgress,
        resources: RepairResources,
        store: VaultStore,
        senders: SenderControl,
    ):
        self._progress, self._resources, self._store, self._senders = (
            progress,
            resources,
            store,
            senders,
        )

    def to_own_topic(self, receivers: dict[str, ReceiverSnapshot]) -> None:
        """It also finishes any replay that was cut short."""
        progress, store, ledger = self._progress, self._store, self._progress.ledger
        spans = self._spans(receivers)
        starts = store.unfinished_replay
        for partition, (start, _) in merged(spans.values()).items():
            starts[partition] = min(start, starts.get(partition, start))
        topic = ledger.settings.topic
        with self._resources.log(topic) as log, self._resources.writer(topic) as writer:
            limits = _checked_limits(writer, max(starts))
            progress.wait_until(
                lambda: all(is_current(store, log, p, log.topic_id()) for p in starts)
            )
            each_once = self._check_groups(writer, spans, starts)
            copies = {p: Copies(store, log, p, start) for p, start in sorted(starts.items())}
            sizes = {p: self._check(each.all(), p, limits) for p, each in copies.items()}
            self._finish_checks(writer, limits, list(sizes.values()))

            progress.save(needs_each_once=each_once)
            store.set_unfinished_replay(starts)
            replay, first_copies = Replay(log, writer, progress), {}
            needs_unbroken = bool(each_once) or not all(
                each.settings.idempotent for each in receivers.values()
            )
            by_key = not ledger.settings.chained  # The judge wants every revision after the gap.
            with ExitStack() as pauses:
                for p, own in copies.items():
                    for _ in range(MAX_PAUSES + 1):
                        first = replay.write(own, sizes[p], needs_unbroken, by_key)
                        if first is not None:
                            break
                        pauses.enter_context(self._senders.paused(ledger.chains or [""]))
                    else:
                        raise RepairError("A sender keeps writing between the copies. Pause it.")
                    first_copies[p] = first
        lost = progress.run.replayed_for | {name: r.lost_ranges for name, r in receivers.items()}
        first_copies = progress.run.first_copies | first_copies
        self._finish_replay(replay, topic, first_copies=first_copies, replayed_for=lost)
        store.set_unfinished_replay({})

    def to_other_topic(self, receivers: dict[str, ReceiverSnapshot], topic: str) -> None:
        """Only the lost records, since the others are still in their own topic."""
        spans = merged(self._spans(receivers).values())

        def lost(partition: int) -> Iterator[KafkaRecord]:
            for position, record in read_history(self._store, partition, *spans[partition]):
                yield record.as_copy(position.generation)

        with self._resources.log(topic) as log, self._resources.writer(topic) as writer:
            limits = _checked_limits(writer, max(spans))
            self._finish_checks(writer, limits, [self._check(lost(p), p, limits) for p in spans])
            replay = Replay(log, writer, self._progress)
            for partition in spans:
                written = replay.append(partition, lost(partition))
                generations = [each.number for each in self._store.generations(partition)]
                replay.verify(partition, written, written.offsets.start, generations)
        self._finish_replay(replay, topic)

    def _spans(self, receivers: dict[str, ReceiverSnapshot]) -> dict[str, Spans]:
        progress, ledger = self._progress, self._progress.ledger
        progress.begin(_CHECK)
        for receiver in ledger.receivers.values():
            for gap in (each for each in receiver.gaps if each.cause is Cause.CONFLICT):
                raise NotCovered(
                    f"The sender has gone back (gap {gap.id} of {receiver.settings.name}), so a"
                    " replay would bring back data that it has rolled back."
                )
        found = {}
        for name, receiver in receivers.items():
            while name not in found:
                try:
                    found[name] = covered_spans(
                        self._store, self._resources.format, ledger, receiver
                    )
                except VaultUnreachable:
                    raise
                except VaultError as error:
                    opened_at = max(gap.opened_at for gap in receiver.gaps)
                    if progress.client.now() - opened_at > SAVE_DELAY:
                        raise NotCovered(f"For {name}: {error}") from None
                    progress.wait()
        return found

    def _check_groups(
        self, writer: TopicWriter, spans: dict[str, Spans], starts: dict[int, VaultPosition]
    ) -> list[str]:
        """Returns the receivers that neither skip nor absorb a copy, and need just these."""
        progress, ledger, each_once = self._progress, self._progress.ledger, {}
        for name, receiver in progress.receivers.items():
            if name in spans:
                # It may have read another origin's records, which would be copied too.
                has_passed = receiver.has_read_past_loss
                has_passed |= any(gap.state is GapState.PASSED for gap in receiver.gaps)
                needs_these = (
                    not has_passed and {p: s for p, (s, _) in spans[name].items()} == starts
                )
            else:  # The replay that it needed was cut short, and is done again.
                is_waiting = name in progress.run.needs_each_once and receiver.stops.active
                needs_these = bool(is_waiting) and starts == self._store.unfinished_replay
            if needs_these and not takes_copies(ledger, receiver):
                each_once[name] = receiver.settings.group
        ledgers = on_same_topic(ledger, progress.client.engine.snapshot.ledgers)
        if not progress.request.force and (
            why := why_copies_harm(ledgers, writer.groups(), set(each_once.values()))
        ):
            raise RepairError(why)
        return list(each_once)

    def _check(self, records: Iterator[KafkaRecord], partition: int, limits: TopicLimits) -> Size:
        return check_copies(
            records, partition, self._resources.format, self._progress.ledger, limits
        )

    def _finish_checks(self, writer: TopicWriter, limits: TopicLimits, sizes: list[Size]) -> None:
        progress, records = self._progress, counted(sum(each.records for each in sizes), "record")
        writer.connect(limits)
        progress.require_permission()
        progress.finish(_CHECK, f"{records} will be copied.", has_written=True)
        progress.begin(_REPLAY)

    def _finish_replay(self, replay: Replay, topic: str, **changes: object) -> None:
        progress, copies = self._progress, counted(replay.written, "record")
        progress.audit("replay", f"{copies} to {topic}")
        progress.finish(_REPLAY, f"{copies} written to {topic}, and read back.", **changes)


def _checked_limits(writer: TopicWriter, last_partition: int) -> TopicLimits:
    limits = writer.limits()
    if last_partition >= limits.partitions:
        raise RepairError(
            f"The lost records belong in partition {last_partition}, and {writer.topic} has"
            f" {counted(limits.partitions, 'partition')}. Give it as many as the topic had."
        )
    if not limits.may_write:
        raise RepairError(
            f"The sidecar may not write to {writer.topic}. Grant it Write, or give a principal"
            " that has it under repair.kafka."
        )
    return limits
