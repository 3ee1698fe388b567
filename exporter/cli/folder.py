"""Writes the files of `tlsync init`, and keeps those that the user has changed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path

from exporter.cli_support.output import CliError

PUBLIC, PRIVATE = 0o666, 0o600  # Before the umask.


class Folder:
    """Each method raises CliError if it cannot write."""

    def __init__(self, path: Path, force: bool, protected: Path | None) -> None:
        """`protected` is a file that not even `force` replaces."""
        self._path, self._force = path, force
        self._protected = protected and os.path.realpath(protected)
        self.outcomes: dict[str, list[str]] = {"written": [], "unchanged": [], "kept": []}

    def copy(self, name: str, source: Path) -> None:
        with _exit_on_write_error(self._path / name):
            self._update(name, source.read_bytes(), PUBLIC, self._force)

    def generate(self, name: str, text: str, mode: int) -> None:
        """An edited file is kept, and gets the new text beside it as NAME.new."""
        path, content = self._path / name, _with_checksum(text.encode())
        beside = path.with_name(f"{name}.new")
        with _exit_on_write_error(path):
            old = _normalized(path.read_bytes()) if path.is_file() else b""
            is_unedited = old == _with_checksum(old.partition(b"\n")[2])
            if self._update(name, content, mode, self._force or is_unedited) == "kept":
                write_file(beside, content, mode)

    def _update(self, name: str, content: bytes, mode: int, may_replace: bool) -> str:
        path = self._path / name
        if path.exists() and _normalized(path.read_bytes()) == _normalized(content):
            outcome = "unchanged"
        elif os.path.lexists(path) and (
            not may_replace or os.path.realpath(path) == self._protected
        ):
            outcome = "kept"
        else:
            write_file(path, content, mode)
            outcome = "written"
        self.outcomes[outcome].append(name)
        return outcome


def write_file(path: Path, content: bytes, mode: int) -> None:
    """Raises CliError."""
    # A full disk must not leave half a file, which the next run would keep as the user's.
    temporary = path.with_name(f".{path.name}.{os.getpid()}")
    with _exit_on_write_error(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary.unlink(missing_ok=True)  # One that a crash left would keep its own mode.
        temporary.touch(mode, exist_ok=False)
        try:
            temporary.write_bytes(content)
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)


def _with_checksum(content: bytes) -> bytes:
    checksum = sha256(content).hexdigest()[:12]
    line = f"# `tlsync init --config` wrote this, and updates it until you edit it ({checksum}).\n"
    return line.encode() + content


def _normalized(content: bytes) -> bytes:
    return content.removeprefix("\N{BYTE ORDER MARK}".encode()).replace(b"\r\n", b"\n")


@contextmanager
def _exit_on_write_error(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CliError(f"{path} cannot be written: {error.strerror}") from None
