"""Structured logs on standard error: JSON lines, or aligned text on a terminal."""

import faulthandler
import logging
import os
import sys
import threading

import structlog
from structlog.typing import Processor

MAX_UNWRITTEN_BYTES = 4 << 20
FLUSH_TIMEOUT = 1.0  # At the exit.


class _StderrHandler(logging.Handler):
    """Writes from a thread of its own, since a pipe that no one reads blocks its writer."""

    def __init__(self) -> None:
        super().__init__()
        self.dropped = 0
        self._unwritten, self._changed = bytearray(), threading.Condition()
        self._writer = threading.Thread(target=self._write, name="log", daemon=True)

    def emit(self, record: logging.LogRecord) -> None:
        line = f"{self.format(record)}\n".encode(errors="backslashreplace")
        with self._changed:
            if not self._writer.is_alive():
                self._writer.start()
            if len(self._unwritten) + len(line) > MAX_UNWRITTEN_BYTES:
                self.dropped += 1
            else:
                self._unwritten += line
                self._changed.notify_all()

    def flush(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._unwritten, FLUSH_TIMEOUT)

    def _write(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._unwritten)
                lines = bytes(self._unwritten)
            try:  # Not through sys.stderr, whose lock the exit would wait for.
                done, dropped = os.write(2, lines), 0
            except OSError:
                done, dropped = len(lines), lines.count(b"\n")
            with self._changed:
                del self._unwritten[:done]
                self.dropped += dropped
                self._changed.notify_all()


_handler = _StderrHandler()


def dropped_lines() -> int:
    return _handler.dropped


def configure(level: str = "info", style: str = "auto") -> None:
    # Print a traceback on a fatal signal. In librdkafka's threads, only an abort is not blocked.
    faulthandler.enable(file=2)
    is_text = style == "text" or (style == "auto" and sys.stderr.isatty())
    shared: list[Processor] = [
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,  # Without local variables, which hold secrets.
    ]
    renderer: Processor = (
        structlog.dev.ConsoleRenderer(colors=sys.stderr.isatty(), repr_native_str=True)
        if is_text
        else structlog.processors.JSONRenderer()
    )
    _handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(processor=renderer, foreign_pre_chain=shared)
    )
    # Python's libraries log only warnings: below that they quote URLs with passwords, and tokens.
    own_level = logging.getLevelNamesMapping()[level.upper()]
    logging.basicConfig(handlers=[_handler], level=max(own_level, logging.WARNING), force=True)
    for name in ("exporter", "tlsync", "librdkafka"):  # The last is quiet unless `debug` is set.
        logging.getLogger(name).setLevel(own_level)
    structlog.configure(
        processors=[*shared, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
    )
