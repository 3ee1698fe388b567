"""Shows what each stream's vault holds, and whether that would repair each gap."""

import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import Self

from flask import Blueprint, Response
from msgspec.structs import replace

from exporter.api.gateway import RECEIVER, CommandGateway, json_response
from exporter.config import Config, StreamConfig
from exporter.features.base import Feature
from exporter.features.vault.checker import Coverage, RecordCoverage, check_repeatedly, losses_of
from exporter.features.vault.coverage import why_never_held
from exporter.features.vault.kafka import TopicLog
from exporter.features.vault.keeper import Keeper, RecordVault
from exporter.features.vault.settings import VaultSettings, vault_settings
from exporter.features.vault.views import VAULT, LostRecords, VaultView
from exporter.metrics.model import Metric, Values, of_receiver, of_stream
from exporter.model.clock import Instant
from exporter.sources.topics import KafkaTopic, kafka_topic
from exporter.status import wording
from exporter.status.views import GapView, ReceiverView, StreamView
from exporter.workers import EngineClient, StreamClient, Task


def _metric(name: str, help: str, read: Callable[[VaultView], Values]) -> Metric:
    return of_stream(name, help, lambda s: read(vault) if (vault := VAULT.of(s)) else None)


def _gaps_are_in_vault(receiver: ReceiverView) -> bool | None:
    answers = {gap.in_vault for gap in receiver.gaps}
    if False in answers:
        return False
    return True if answers == {True} else None


_METRICS = (
    _metric("vault_records", "Records that the vault holds.", lambda vault: vault.records),
    _metric("vault_bytes", "What they take on the disk.", lambda vault: vault.bytes),
    _metric("vault_max_bytes", "The vault's `max_bytes`.", lambda vault: vault.max_bytes),
    _metric(
        "vault_uncovered_records",
        "Uncommitted records that it does not hold. Transactions' markers count too.",
        lambda vault: vault.uncovered_records,
    ),
    _metric(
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

    @staticmethod
    def settings_for(config: Config, stream: StreamConfig) -> VaultSettings | None:
        return vault_settings(config, stream)

    @staticmethod
    def tasks(config: Config) -> Iterator[Task]:
        for stream in config.streams:
            if settings := vault_settings(config, stream):
                own = kafka_topic(config, stream), settings
                yield Task(f"vault {stream.name}", own, partial(_keep, *own))
                yield Task(f"vault check {stream.name}", own, partial(_check, *own))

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


def _keep(
    topic: KafkaTopic, settings: VaultSettings, engine: EngineClient, stopping: threading.Event
) -> None:
    properties = topic.kafka | {"isolation.level": topic.isolation}
    open_log = partial(TopicLog, topic.settings.topic, properties)
    Keeper(settings, open_log, StreamClient(engine, topic.settings.name, stopping)).run()


def _check(
    topic: KafkaTopic, settings: VaultSettings, engine: EngineClient, stopping: threading.Event
) -> None:
    check_repeatedly(settings, topic.format, StreamClient(engine, topic.settings.name, stopping))
