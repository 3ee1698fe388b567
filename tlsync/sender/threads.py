"""The sender's threads.

A producer aborts the process if it is polled, or asked for metadata, inside one of its own
callbacks. Those may call `send`, so neither is ever done on the thread of its caller.
"""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

log = logging.getLogger("tlsync.sender")

POLL_INTERVAL = 0.01
MAX_WAIT = 0.1  # For callbacks, which may want a lock that the waiting thread holds.

_T = TypeVar("_T")


class Poller:
    """Has a producer call its callbacks."""

    def __init__(self, producer: Any) -> None:
        self._producer = producer
        self._polling = threading.RLock()

    def run(self, stopping: threading.Event) -> None:
        while not stopping.wait(POLL_INTERVAL):
            with self._polling:
                self._poll()

    def wait_for_poll(self) -> None:
        """Let a running poll finish. Beside a busy thread it gets too little of the GIL."""
        if self._polling.acquire(timeout=MAX_WAIT):
            self._polling.release()

    def poll_now(self) -> None:
        """For a caller that waits for a callback, and may itself be holding up `run`."""
        start(self._poll).join(MAX_WAIT)

    def _poll(self) -> None:
        try:
            self._producer.poll(0)
        except Exception:  # The user's callback, or a fatal error of the producer.
            log.exception("Polling the producer has failed")


def start(job: Callable[[], object]) -> threading.Thread:
    thread = threading.Thread(target=job, name="tlsync sender", daemon=True)
    thread.start()
    return thread


def on_other_thread(call: Callable[[], _T], timeout: float) -> _T:
    result = Future[_T]()

    def run() -> None:
        try:
            result.set_result(call())
        except Exception as error:
            result.set_exception(error)

    start(run)
    return result.result(timeout)
