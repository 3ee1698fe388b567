"""Reads the sidecar's status all through a fault, for what may not hold even for a moment."""

from contextlib import suppress
from http.client import HTTPException

from tests.campaign.worker import Worker


class StatusWatcher(Worker):
    pause = 0.5

    def __init__(self, scene):
        super().__init__()
        self._scene = scene
        self.gaps = {receiver: {} for receiver in scene.receivers}  # Each as last seen, by id.
        self.watermarks = 0
        self.failures = {}  # The first of each kind.

    def step(self):
        with suppress(OSError, HTTPException, ValueError):  # It may be killed as it answers.
            self.note(self._scene.sidecar.status())

    def note(self, status):
        if status["fault"]:
            self.record_failure("fault", status["fault"])
        for warning in status["warnings"]:
            if warning.startswith("The feature "):
                self.record_failure("feature", warning)
        for receiver, known in self.gaps.items():
            if found := self._scene.view(status, receiver):
                _, view = found
                self._check_watermark(receiver, view["completeness"]["watermark"])
                shown = {gap["id"]: gap for gap in (*view["gaps"], *view["ended_gaps"])}
                if status["storage_problem"]:
                    continue  # A gap that is not saved has a new id after a kill.
                if gone := known.keys() - shown.keys():
                    self.record_failure("gone", f"{receiver.name} no longer has the gaps {gone}.")
                known |= shown

    def _check_watermark(self, receiver, watermark):
        """What a receiver lacks now, it also lacked when the status was made."""
        if watermark is None:
            return
        self.watermarks += 1
        through, lacked = round(watermark * 1000), receiver.oldest_missing_ms()
        if lacked is not None and through >= lacked:
            text = f"The watermark of {receiver.name} is {through}, but it lacks {lacked}."
            self.record_failure(receiver, text)

    def record_failure(self, kind, text):
        self.failures.setdefault(kind, text)
