"""Receives signals through a pipe.

A handler that does any work can deadlock, since a second signal may interrupt it while it holds a
lock. And it runs only once the main thread wakes, which a signal to another thread does not cause.
"""

import os
import signal
import threading
from collections.abc import Iterator


def received_signals(*numbers: int) -> Iterator[int]:
    """Take over these signals now. The iterator blocks until the next one comes."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    for number in numbers:
        signal.signal(number, lambda *_: None)
    return (number for number in iter(lambda: os.read(reader, 1)[0], None) if number in numbers)


def stop_event() -> threading.Event:
    """An event that SIGTERM and Ctrl-C set."""
    signals, stopping = received_signals(signal.SIGTERM, signal.SIGINT), threading.Event()

    def wait() -> None:
        next(signals)
        stopping.set()

    threading.Thread(target=wait, name="signals", daemon=True).start()
    return stopping
