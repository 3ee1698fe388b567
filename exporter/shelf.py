"""The ledgers of a process, with their store. Only the engine's thread touches it."""

import time
from collections.abc import Callable
from functools import partial

import structlog

from exporter.ledger.log.blocks import MemoryBlocks
from exporter.ledger.picture.describe import describe
from exporter.ledger.picture.views import StreamView, Unfinished
from exporter.ledger.settings import RECENT, StreamSettings, dead_letters_key
from exporter.ledger.state import StreamState
from exporter.ledger.stream import StreamLedger
from exporter.store import StorageError, Store

REOPEN_INTERVAL = 2.0

log = structlog.get_logger()


class Shelf:
    def __init__(self, wanted: list[StreamSettings], store: Store) -> None:
        self.store = store
        self.ledgers: dict[str, StreamLedger] = {}
        self._dormant = store.open()  # States that no configured stream has taken up.
        self._changed: set[str] = set()
        self._unsaved: set[str] = set()
        self._undescribed: set[str] = set()
        self._reviewed_at: dict[str, float] = {}
        self._views: dict[str, StreamView] = {}
        self._milestones: dict[str, tuple[int, object]] = {}
        self._fault: tuple[str, float] | None = None
        self._opened_at = time.monotonic()
        self.configure(wanted, is_complete=False)

    @property
    def has_changed(self) -> bool:
        return bool(self._changed)

    def change(self, name: str, step: Callable[[StreamLedger], None]) -> None:
        if name in self.ledgers:
            self._changed.add(name)
            self._guarded(name, step)

    def configure(self, wanted: list[StreamSettings], is_complete: bool) -> None:
        for name in self.ledgers.keys() - {settings.name for settings in wanted}:
            self._retire(name)
        for settings in wanted:
            old = self.ledgers.get(settings.name)
            if old is None:
                self._begin(settings, self._dormant.pop(settings.name, StreamState()))
            elif old.settings != settings:
                self._adopt(old.reconfigured(settings, time.time()))
        self.ledgers = {settings.name: self.ledgers[settings.name] for settings in wanted}
        for name, state in list(self._dormant.items()) if is_complete else ():
            if state.is_discovered and not any(state.unfinished(name)):
                del self._dormant[name]
                self._unsaved.discard(name)
                self.store.forget(name)

    def review_and_save(self, rest: float) -> None:
        """Ledgers that have not changed are reviewed once they have rested this long."""
        now = time.monotonic()
        if not self.store.is_open and now - self._opened_at > REOPEN_INTERVAL:
            self._reopen()
        due = [n for n in self.ledgers if n in self._changed or now - self._reviewed_at[n] >= rest]
        self._changed = set()
        for name in due:
            self._guarded(name, lambda ledger: ledger.review(time.time()))
            self._reviewed_at[name] = now
        self._undescribed.update(due)
        self._unsaved.update(due)
        self._save()

    def views(self, now: float) -> list[StreamView]:
        streams = [name for name in self.ledgers if "\t" not in name]
        for name in {each.partition("\t")[0] for each in self._undescribed}.intersection(streams):
            take = partial(self._describe, now=now)
            if not (self._guarded(name, take) or self._guarded(name, take)):
                # Not even read afresh can it be shown. Its former view stands, beside the fault.
                blank = StreamLedger(
                    self.ledgers[name].settings, StreamState(), MemoryBlocks(), now
                )
                self._views.setdefault(name, describe(blank, now))
        self._undescribed = set()
        return [self._views[name] for name in streams]

    def unfinished(self) -> list[Unfinished]:
        return [each for name, state in self._states().items() for each in state.unfinished(name)]

    def remembered(self) -> list[Unfinished]:
        """Discovered receivers of which a ledger still knows a commit, a loss or a doubt."""
        return [
            Unfinished(stream, name, state.bootstrap, state.identity.topic or "", True)
            for stream, state in self._states().items()
            for name, own in state.receivers.items()
            if name in state.discovered_receivers
            if own.commits or own.takens or own.blind_spots
        ]

    def fault(self, now: float) -> str | None:
        return self._fault[0] if self._fault and now - self._fault[1] < RECENT else None

    def _states(self) -> dict[str, StreamState]:
        return self._dormant | {name: ledger.state for name, ledger in self.ledgers.items()}

    def _describe(self, ledger: StreamLedger, now: float) -> None:
        name = ledger.settings.name
        keys = {receiver: dead_letters_key(name, receiver) for receiver in ledger.receivers}
        letters = {r: self.ledgers[key] for r, key in keys.items() if key in self.ledgers}
        self._views[name] = describe(ledger, now, letters)

    def _save(self) -> None:
        states = {
            name: self.ledgers[name].state if name in self.ledgers else self._dormant[name]
            for name in self._unsaved
        }
        if not states:
            return
        milestones = {name: (s.gaps_opened, s.acts[-1:]) for name, s in states.items()}
        is_momentous = any(self._milestones.get(name) != new for name, new in milestones.items())
        try:
            if self.store.save(states, durably=is_momentous):
                self._unsaved.clear()
                self._milestones |= milestones
        except StorageError as error:
            self._abandon(error)
        except Exception as error:
            log.exception("saving failed")
            self._abandon(
                StorageError(f"cannot take the state ({type(error).__name__}): report this")
            )

    def _guarded(self, name: str, step: Callable[[StreamLedger], None]) -> bool:
        """A sidecar that crashes takes its pod out of service, so a stream fails alone."""
        try:
            step(self.ledgers[name])
        except StorageError as error:
            self._abandon(error)
        except Exception as error:
            log.exception("ledger failed", stream=name)
            self._fault = (
                f"The ledger of {name} failed ({type(error).__name__}) and began to read afresh."
                " Its gaps and stops are kept. Please report this, with the log.",
                time.time(),
            )
            self._read_afresh(name)
        else:
            return True
        return False

    def _abandon(self, error: StorageError) -> None:
        self.store.abandon(error)
        for name in self.ledgers:
            self._read_afresh(name)

    def _read_afresh(self, name: str) -> None:
        self._begin(self.ledgers[name].settings, self.ledgers[name].state)
        self.ledgers[name].forget_journal()

    def _reopen(self) -> None:
        """As when the sidecar that this one replaces lets go of the file."""
        self._opened_at = time.monotonic()
        for name, saved in self.store.open().items():
            if ledger := self.ledgers.get(name):
                saved.keep_stops_of(ledger.state)
                self._begin(ledger.settings, saved)
            else:
                self._dormant.setdefault(name, saved)

    def _retire(self, name: str) -> None:
        self._dormant[name] = self.ledgers[name].state
        self._unsaved.add(name)
        self.ledgers = {key: each for key, each in self.ledgers.items() if key != name}
        for notes in (self._views, self._reviewed_at, self._milestones):
            notes.pop(name, None)

    def _begin(self, settings: StreamSettings, state: StreamState) -> None:
        blocks = self.store.blocks(settings.name, keep_unsaved=settings.name not in self.ledgers)
        self._adopt(StreamLedger(settings, state, blocks, time.time()))

    def _adopt(self, ledger: StreamLedger) -> None:
        name = ledger.settings.name
        if old := self.ledgers.get(name):
            ledger.tailing.epoch = old.tailing.epoch
        self.ledgers[name] = ledger
        self._changed.add(name)
        self._undescribed.add(name)
