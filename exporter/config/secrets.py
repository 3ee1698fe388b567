"""Secrets: reading their files, doing without them in a check, and keeping them out of text."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

MAX_CHARACTERS = 4_096

_PLACEHOLDER = "a-placeholder-for-the-absent-secret-"  # As long as a vault's key must be.
ABSENT_HASH = "$2b$10$" + "." * 53  # In place of a password's bcrypt hash.
_URL_LOGIN = re.compile(r"(?<=://)[^\s\"]*@")
_OPTION = re.compile(r"((?:password|secret|key)\s*=).*", re.IGNORECASE | re.DOTALL)

_absent: ContextVar[set[str] | None] = ContextVar("absent", default=None)


@contextmanager
def allow_absent_secrets() -> Iterator[set[str]]:
    """Meanwhile, unset variables and unreadable files of secrets pass. Yields their names."""
    absent: set[str] = set()
    token = _absent.set(absent)
    try:
        yield absent
    finally:
        _absent.reset(token)


def placeholder_for(variable: str) -> str | None:
    """A value for an unset variable, or None unless absent secrets are allowed."""
    if (absent := _absent.get()) is None:
        return None
    absent.add(f"${{{variable}}}")
    return _PLACEHOLDER + variable


def is_placeholder(value: str) -> bool:
    return value.startswith(_PLACEHOLDER)


def has_placeholder(path: Path) -> bool:
    return _PLACEHOLDER in str(path)


def is_absent(path: Path) -> bool:
    """Whether the file cannot be read, and absent secrets are allowed."""
    if (absent := _absent.get()) is None or os.access(path, os.R_OK):
        return False
    if not has_placeholder(path):
        absent.add(str(path))
    return True


def lacks_tls_secrets(properties: Mapping[str, str]) -> bool:
    """Whether an absent file or variable is among a client's ssl.* properties."""
    tls = {key: value for key, value in properties.items() if key.startswith("ssl.")}
    files = [Path(v) for key, v in tls.items() if key.endswith(".location") and v != "probe"]
    absent = [file for file in files if is_absent(file)]
    return bool(absent) or any(map(is_placeholder, tls.values()))


def redacted(text: str) -> str:
    """Hides the login in a URL, and all that follows an option such as password= in a JAAS line."""
    return _OPTION.sub(r"\1***", _URL_LOGIN.sub("***@", text))


def read_secret(path: Path) -> str:
    """Read a one-line secret. Raises ValueError, whose message completes "The file ..."."""
    return _PLACEHOLDER if is_absent(path) else one_line(read_text(path, MAX_CHARACTERS))


def read_text(path: Path, limit: int) -> str:
    """Raises ValueError, as `read_secret` does."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(limit + 1)
    except OSError as error:
        raise ValueError(f"cannot be read: {error.strerror}") from None
    except UnicodeError:
        raise ValueError("is not UTF-8: save it as UTF-8") from None
    if len(text) > limit:
        raise ValueError(f"is longer than {limit:,} characters")
    return text


def one_line(text: str) -> str:
    if not (secret := text.strip()):
        raise ValueError("is empty")
    if not secret.isprintable():
        raise ValueError("must hold one line of printable text, in UTF-8")
    return secret


def _secret_file(path: Path) -> Path:
    read_secret(path)
    return path


SecretFile = Annotated[Path, AfterValidator(_secret_file)]
