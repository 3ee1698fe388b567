"""The senders' side of a repair: pausing them, and having them send again."""

import secrets
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext

from exporter.features.repair.errors import RepairError
from exporter.features.repair.hooks import Hooks
from exporter.features.repair.progress import RepairProgress
from exporter.features.repair.resend_plan import describe_resend
from exporter.features.senders.views import AskToResend, ReadResent
from tlsync.origins import instance_of, is_outbox
from tlsync.report import Resend

QUIET_FOR = 2.0  # Seconds with no new record, after which a sender counts as paused.

_PAUSE, _UNPAUSE = "Pause the senders", "Unpause the senders"


class SenderControl:
    def __init__(self, progress: RepairProgress, hooks: Hooks) -> None:
        self._progress, self._hooks = progress, hooks

    @contextmanager
    def paused(self, origins: Iterable[str]) -> Iterator[None]:
        """By the hook, or else by a person. After an exception, the caller must `unpause`."""
        progress, is_by_hand = self._progress, "pause" not in self._hooks
        if is_by_hand:
            detail = "They write between the copies. Pause them by hand until the replay is done."
            progress.begin(_PAUSE, detail, needs_person=True)
        else:
            progress.begin(_PAUSE)
            for origin in origins:
                progress.save(paused_origins=sorted({*progress.run.paused_origins, origin}))
                self._call("pause", origin)
        self._wait_until_quiet()
        progress.finish(_PAUSE, "They may go on once the replay is done." if is_by_hand else "")
        yield
        self.unpause()

    def unpause(self) -> None:
        progress = self._progress
        for origin in progress.run.paused_origins:
            progress.begin(_UNPAUSE, "They are still paused.")
            if "unpause" not in self._hooks:
                raise RepairError("The senders are paused, and the hook unpause is gone.")
            self._call("unpause", origin)
        if progress.run.paused_origins:
            progress.finish(_UNPAUSE, paused_origins=[])

    def resend(self, points: Mapping[str, int]) -> None:
        progress, title = self._progress, "Tell the senders to send again"
        with self.paused(points) if "pause" in self._hooks else nullcontext():
            progress.require_permission()
            progress.begin(title)
            progress.save(has_written=True)
            if self._hooks.uses_outbox:
                _resend_from_outboxes(progress, points)
            else:
                for origin, after in points.items():
                    self._call("resend", origin, after)
            progress.audit("resend", describe_resend(points))
            progress.finish(title, f"By the hook: {describe_resend(points)}.")

    def _call(self, hook: str, origin: str, after: int | None = None) -> None:
        self._progress.require_lease()
        self._hooks.call(hook, origin, after)

    def _wait_until_quiet(self) -> None:
        """A paused task may finish its round, and would then overwrite what it is told."""
        progress, ends, since = self._progress, None, 0.0
        while True:
            ledger = progress.ledger

            # The hook pauses only the origins that must send again, and others may go on.
            paused = set(progress.run.paused_origins) - {""}
            latest = [
                [log.revisions.get(name) for name in sorted(paused)] if paused else log.end
                for log in ledger.logs.values()
            ]
            if latest != ends:
                ends, since = latest, progress.client.now()
            elif ledger.caught_up_at - since >= QUIET_FOR:
                return
            progress.wait()


def _resend_from_outboxes(progress: RepairProgress, points: Mapping[str, int]) -> None:
    """A relay hears of a resend in the answer to its next report.

    Blocks until Kafka has acknowledged every copy. Raises RepairError or Interrupted.
    """
    wanted = defaultdict[str, dict[str, str]](dict)
    for origin, after in points.items():
        instance = instance_of(origin)
        if instance is None or not is_outbox(instance):
            raise RepairError(f"Origin {origin} is no outbox's, so it cannot send again.")
        wanted[instance][origin] = str(after)
    client, id = progress.client, secrets.token_hex(8)
    client.execute(AskToResend({name: Resend(id, own) for name, own in wanted.items()}))
    try:
        while True:
            answers = client.execute(ReadResent())
            if refusals := [each.refusal for each in answers.values() if each.refusal]:
                raise RepairError(f"The relay cannot send again: {refusals[0]}.")
            if answers.keys() >= wanted.keys():
                return
            progress.wait()
    except RepairError:
        client.execute(AskToResend({}))  # Or a relay that comes back later would send unasked.
        raise
