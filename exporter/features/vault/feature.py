"""Shows what each stream's vault holds, and whether that would repair each gap."""

from collections.abc import Iterator
from functools import partial
from typing import Self

from flask import Blueprint, Response
from msgspec.structs import replace

from exporter.api.gateway import RECEIVER, CommandGateway, json_response
from exporter.config import Config
from exporter.features.base import Feature
from exporter.features.vault.checker import Coverage, RecordCoverage, check_repeatedly, losses_of
from exporter.features.vault.coverage import why_never_held
from exporter.features.vault.kafka import TopicLog
from exporter.features.vault.keeper import Keeper, RecordVault
from exporter.features.vault.settings import VaultSettings, vault_settings
from exporter.features.vault.views import VAULT, LostRecords, VaultView
from exporter.metrics.model import of_receiver, of_section
from exporter.model.clock import Instant
from exporter.sources.topics import KafkaTopic, kafka_topic
from exporter.status import wording
from exporter.status.views import GapView, ReceiverView, StreamView
from exporter.workers import StreamClient, Task


def _gaps_are_in_vault(receiver: ReceiverView) -> bool | None:
    answers = {gap.in_vault for gap in receiver.gaps}
    if False in answers:
        return False
    return True if answers == {True} else None


_METRICS = (
    of_section(
        VAULT, "vault_records", "Records that the vault holds.", lambda vault: vault.records
    ),
    of_section(VAULT, "vault_bytes", "What they take on the disk.", lambda vault: vault.bytes),
    of_section(VAULT, "vault_max_bytes", "The vault's `max_bytes`.", lambda vault: vault.max_bytes),
    of_section(
        VAULT,
        "vault_uncovered_records",
        "Uncommitted records that it does not hold. Transactions' markers count too.",
        lambda vault: vault.uncovered_records,
    ),
    of_section(
        VAULT,
        "vault_up",
        "0 while it takes no new records, as when it is full or its key is wrong.",
        lambda vault: vault.problem is None,
    ),
    of_receiver(
        "gap_in_vault",
        "1 if the vault holds all that its open gaps need. Absent while that is not known.",
        _gaps_are_in_vault,
    ),
)


class Vault(Feature[VaultSettings, None]):
    name, title = "vault", "The vault"
    commands, sections, metrics = (RecordVault, RecordCoverage), (VAULT,), _METRICS
    settings_for = staticmethod(vault_settings)

    @staticmethod
    def tasks(config: Config) -> Iterator[Task]:
        for stream in config.streams:
            if settings := vault_settings(config, stream):
                name, topic = stream.name, kafka_topic(config, stream)
                keep = partial(_keep, topic, settings)
                check = partial(check_repeatedly, settings, topic.format)
                yield Task.of_stream(name, f"vault {name}", (topic, settings), keep)
                yield Task.of_stream(name, f"vault check {name}", (topic, settings), check)

    @staticmethod
    def add_routes(routes: Blueprint, gateway: CommandGateway) -> None:
        @routes.get(f"{RECEIVER}/lost")
        def lost(stream: str, name: str) -> Response:
            gateway.receiver(stream, name)
            receiver = gateway.engine.snapshot.ledgers[stream].receivers[name]
            return json_response(LostRecords(receiver.lost_ranges if receiver.gaps else []))

    def start(self, now: Instant) -> None:
        self._view = VaultView(self.settings.max_bytes, self.settings.secret is not None)
        self._coverage: dict[str, Coverage] = {}

    def take_over(self, previous: Self) -> None:
        if previous.settings == self.settings:
            self._view, self._coverage = previous._view, previous._coverage

    def execute(self, command: RecordVault | RecordCoverage, now: Instant) -> None:
        if isinstance(command, RecordVault):
            self._view = command.view
        else:
            self._coverage[command.receiver] = command.coverage

    def describe(self, view: StreamView, now: Instant) -> StreamView:
        vault, warnings = self._view, list(view.warnings)
        if vault.problem:
            lacks = wording.counted(vault.uncovered_records or 0, "uncommitted record")
            warnings.append(
                f"{vault.problem}{f' It lacks {lacks}.' if vault.uncovered_records else ''}"
            )
        receivers = [self._with_coverage(each) for each in view.receivers]
        return VAULT.added_to(replace(view, receivers=receivers, warnings=warnings), vault)

    def _with_coverage(self, view: ReceiverView) -> ReceiverView:
        receiver, coverage = (
            self.stream.snapshot.receivers[view.name],
            self._coverage.get(view.name),
        )
        if not view.gaps:
            return view
        is_checked = coverage is not None and coverage.of == losses_of(receiver)
        gaps = []
        for gap, own in zip(view.gaps, receiver.gaps, strict=True):
            if why_never_held(own, self.stream.settings.chained):
                gap = replace(gap, in_vault=False)
            elif coverage and is_checked:
                gap = _with_advice(gap, coverage.problem, own.skips_copies)
            gaps.append(gap)
        detail = view.detail.replace(view.gaps[0].repair, gaps[0].repair)
        return replace(view, gaps=gaps, detail=detail)


def _with_advice(gap: GapView, problem: str | None, skips_copies: bool) -> GapView:
    if problem:
        return replace(gap, in_vault=False, repair=f"{problem} {gap.repair}")
    if skips_copies:
        return replace(gap, in_vault=True)
    command = wording.command("recover", [gap.stream], "--apply", "--resume")
    return replace(gap, in_vault=True, repair=f"The vault holds all of it: run `{command}`.")


def _keep(topic: KafkaTopic, settings: VaultSettings, client: StreamClient) -> None:
    open_log = partial(TopicLog, topic.settings.topic, topic.consumer_properties)
    Keeper(settings, open_log, client).run()
