"""One stream: its ledger, with its features around it. Only the engine's thread may use it."""

from collections.abc import Callable
from typing import Any, NamedTuple, cast, get_args

from msgspec.structs import replace

from exporter.core.ledger import Ledger
from exporter.core.log.journal import Blocks, JournalReader
from exporter.core.snapshot import LedgerSnapshot
from exporter.features.base import AnyFeature, Feature
from exporter.model.clock import Instant
from exporter.model.commands import (
    Command,
    CommandRefused,
    FeatureFailed,
    InvalidCommand,
    LedgerCommand,
    Result,
)
from exporter.model.events import Batch, Event, TailPlan
from exporter.runtime.isolation import FeatureFailures
from exporter.runtime.wiring import StreamSpec
from exporter.status.describe import describe
from exporter.status.views import StreamView
from exporter.storage.parts import StorageError
from exporter.storage.store import SavedStream, encode_ledger

_LEDGER_COMMANDS: tuple[type[Command[Any]], ...] = get_args(LedgerCommand)


class StreamContext(NamedTuple):
    features: tuple[AnyFeature, ...]
    failures: FeatureFailures
    find_stream: Callable[[str], "Stream | None"]


class Stream:
    """Implements `StreamAccess`. The ledger's exceptions reach the caller; a feature's do not.

    A running feature's StorageError does too, as it says that the journal's file is damaged.
    """

    def __init__(
        self,
        spec: StreamSpec,
        saved: SavedStream,
        blocks: Blocks,
        context: StreamContext,
        now: Instant,
        previous: "Stream | None" = None,
        is_reload: bool = False,
    ) -> None:
        self.spec, self.settings, self.saved, self._context = spec, spec.settings, saved, context
        self._isolate, self.other_stream = context.failures.isolate, context.find_stream
        old_ledger = previous._ledger if previous else None
        self._ledger: Ledger = Ledger(
            spec.settings, saved.ledger, blocks, now.monotonic, old_ledger, is_reload
        )
        self._snapshot: LedgerSnapshot | None = None
        self._features: dict[str, Feature[Any, Any]] = {}
        keeps_source = previous and is_reload and self.settings.has_source_of(previous.settings)
        for kind in context.features:
            if kind.name in spec.features:
                with self._isolate(kind.name, is_lasting=True):
                    feature = kind(self, spec.features[kind.name], self.state_of(kind), now)
                    self._features[kind.name] = feature
                    if kind.part:  # Starting may have replaced the state.
                        saved.features[kind.name] = feature.state
                    if previous and keeps_source and kind.name in previous._features:
                        feature.take_over(previous._features[kind.name])

    @property
    def snapshot(self) -> LedgerSnapshot:
        if self._snapshot is None:
            self._snapshot = self._ledger.snapshot()
        return self._snapshot

    @property
    def journal(self) -> JournalReader:
        return self._ledger.journal

    @property
    def tail_plan(self) -> TailPlan | None:
        return self._ledger.tail_plan

    @property
    def is_urgent(self) -> bool:
        return self._ledger.is_urgent

    @property
    def may_be_repaired_unseen(self) -> bool:
        return any(each.ends_gaps_unseen for each in self._features.values())

    def state_of(self, feature: AnyFeature) -> Any:
        if feature.part and feature.name not in self.saved.features:
            self.saved.features[feature.name] = feature.part.type()
        return self.saved.features.get(feature.name)

    def apply(self, event: Event) -> None:
        self._snapshot = None
        if self._ledger.apply(event) and isinstance(event, Batch):
            for name, feature in self._features.items():
                with self._isolate(name, StorageError):
                    feature.on_records(event)

    def execute(self, command: Command[Result], now: Instant) -> Result:
        """Raises CommandRefused, InvalidCommand or FeatureFailed."""
        if isinstance(command, _LEDGER_COMMANDS):
            self._snapshot = None
            result: Result = self._ledger.execute(command, now.monotonic)
            return result
        name = next((f.name for f in self._context.features if isinstance(command, f.commands)), "")
        if feature := self._features.get(name):
            with self._isolate(name, CommandRefused, InvalidCommand, StorageError):
                return cast(Result, feature.execute(command, now))
        raise FeatureFailed(name)

    def evaluate(self, now: Instant, may_stop: bool = True) -> None:
        self._snapshot = None
        self._ledger.evaluate(now.monotonic, may_stop)
        self._snapshot = self._ledger.snapshot()  # Here, so that no feature is blamed if it fails.
        for name, feature in self._features.items():
            with self._isolate(name, StorageError):
                feature.evaluate(now)

    def describe(self, now: Instant) -> StreamView:
        sections = [section for kind in self._context.features for section in kind.sections]
        of_stream = {each.key: each.default for each in sections if not each.per_receiver}
        of_receiver = {each.key: each.default for each in sections if each.per_receiver}
        view = describe(self.snapshot, now)
        receivers = [replace(receiver, sections=of_receiver) for receiver in view.receivers]
        view = replace(view, sections=of_stream, receivers=receivers)
        for name, feature in self._features.items():
            with self._isolate(name, StorageError):
                view = feature.describe(view, now)
        return view

    def encode(self) -> dict[str, bytes]:
        """Its parts, to be saved. A feature whose state cannot be encoded keeps its last part."""
        parts = encode_ledger(self.saved.ledger)
        for name, feature in self._features.items():
            if feature.part:
                with self._isolate(name):
                    parts[name] = feature.part.encode(feature.state)
        return parts
