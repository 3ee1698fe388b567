"""Reads YAML as plain text values, and remembers the line of each."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

import yaml

# Far above a file that lists a thousand streams; low enough to refuse an alias bomb at once.
MOST_BYTES = 1_000_000
MOST_VALUES = 200_000
MOST_DEPTH = 20
MOST_TEXT = 10_000_000  # Characters, once aliases have repeated them.

Key = tuple[str | int, ...]

_VARIABLE = re.compile(r"\$(\$?)\{([^{}]*)\}")
_BEFORE_PASSWORD = re.compile(r"[\w+]+://[^/:@]*:")
_NO_TEXT = re.compile(r"[\0\ud800-\udfff]")  # No library that gets these values takes them.
_YAML_TAGS = "tag:yaml.org,2002:"
_NULL = f"{_YAML_TAGS}null"
_MERGE = f"{_YAML_TAGS}merge"

_QUOTE_IT = "a value that begins with {} must be put in quotes"
_PLAINER = {  # By a part of what PyYAML says. Of an alias or a tag, it would quote the value.
    "'\\t'": "YAML does not allow a tab here: use spaces",
    "undefined alias": _QUOTE_IT.format("*") + ", unless it names an anchor",
    "tag handle": _QUOTE_IT.format("!"),
    "another document": "a second YAML document begins here, and only one is read",
    "mapping values": "a key cannot begin here: check the indentation, and that a plain space"
    " follows each colon, or put the value in quotes",
}


class ConfigError(Exception):
    """Says which key is wrong and why. It never quotes a value, which may be a secret."""


@dataclass
class Document:
    source: str
    data: object = None
    lines: dict[Key, int] = field(default_factory=dict)
    blanks: list[Key] = field(default_factory=list)  # Keys with no value, which `data` leaves out.

    def place(self, key: Key) -> str:
        known = (key[:length] for length in range(len(key), 0, -1))
        line = next((self.lines[each] for each in known if each in self.lines), None)
        path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in key)
        where = self.source if line is None else f"{self.source}:{line}"
        return f"{where}: {path.removeprefix('.')}" if path else where


def read(path: Path) -> Document:
    document = Document(str(path))
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES:
            raise ConfigError(f"{path}: is larger than {MOST_BYTES:,} bytes")
        root = _Composer(content, path).get_single_node()
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        raise ConfigError(f"{path}:{_line_and_cause(error)}") from None
    except yaml.YAMLError:
        raise ConfigError(f"{path}: is not text in UTF-8 or UTF-16: save it as UTF-8") from None
    if root is None:
        raise ConfigError(f"{path}: is empty")
    document.data = _Reader(document).value(root, ())
    return document


class _Composer(yaml.SafeLoader):
    """Stops at the limits, before the nodes fill memory."""

    def __init__(self, content: bytes, path: Path) -> None:
        super().__init__(content)
        self._path, self._depth, self._values = path, 0, 0

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        self._values += index is not None  # A key has no index.
        if self._depth > MOST_DEPTH:
            raise ConfigError(f"{self._path}: is nested more than {MOST_DEPTH} deep")
        if self._values > MOST_VALUES:
            raise ConfigError(f"{self._path}: has more than {MOST_VALUES:,} values")
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node

    def fetch_more_tokens(self) -> None:
        try:
            super().fetch_more_tokens()
        except (ValueError, OverflowError):
            cause = "the number in this escape or directive is too large"
            raise ConfigError(f"{self._path}:{self.line + 1}: {cause}") from None


def _line_and_cause(error: yaml.MarkedYAMLError) -> str:
    mark, cause = error.problem_mark, str(error.problem)
    if "quoted scalar" in str(error.context) and cause.startswith("found unexpected"):
        mark, cause = error.context_mark, "the quote that opens here is not closed"
    cause = next((plain for sign, plain in _PLAINER.items() if sign in cause), cause)
    return f"{mark.line + 1 if mark else 1}: {cause}"


class _Reader:
    """Scalars stay text, so that a password of 0123 or a stream called "no" is not changed."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.values = self.characters = 0

    def value(self, node: yaml.Node, key: Key) -> object:
        self._count(key)
        self.document.lines.setdefault(key, node.start_mark.line + 1)
        if not node.tag.startswith(_YAML_TAGS):
            raise self._error(key, _QUOTE_IT.format("!"))
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, key)
        if isinstance(node, yaml.SequenceNode):
            return [self.value(item, (*key, index)) for index, item in enumerate(node.value)]
        login = _BEFORE_PASSWORD.match(text := self._text(node, key))
        return _VARIABLE.sub(lambda match: self._variable(match, key, login), text)

    def _count(self, key: Key) -> None:
        self.values += 1
        if self.values > MOST_VALUES or len(key) > MOST_DEPTH:
            limits = f"{MOST_VALUES:,} values or {MOST_DEPTH} levels"
            raise ConfigError(f"{self.document.source}: has more than {limits}")

    def _text(self, node: yaml.Node, key: Key) -> str:
        text: str = node.value
        self.characters += len(text)
        if self.characters > MOST_TEXT:
            cause = f"its aliases repeat more than {MOST_TEXT:,} characters"
            raise ConfigError(f"{self.document.source}: {cause}")
        if _NO_TEXT.search(text):
            raise self._error(key, "holds an escape for NUL or half a character: write it plainly")
        return text

    def _mapping(self, node: yaml.MappingNode, key: Key) -> dict[str, object]:
        merged: dict[str, object] = {}
        own: dict[str, object] = {}
        for name_node, child in node.value:
            line = name_node.start_mark.line + 1
            if not isinstance(name_node, yaml.ScalarNode):
                raise ConfigError(f"{self.document.source}:{line}: a key must be plain text")
            name = self._text(name_node, key)
            self.document.lines[*key, name] = line
            if name_node.tag == _MERGE:
                shared = self.value(child, (*key, name))
                for each in shared if isinstance(shared, list) else [shared]:
                    if not isinstance(each, dict):
                        raise self._error((*key, name), "can only merge mappings")
                    merged |= {k: v for k, v in each.items() if k not in merged}
            elif name in own:
                raise self._error((*key, name), "is given twice")
            elif child.tag == _NULL:
                self._count(key)
                own[name] = None
                self.document.blanks.append((*key, name))
            else:
                own[name] = self.value(child, (*key, name))
        return {name: value for name, value in (merged | own).items() if value is not None}

    def _variable(self, match: re.Match[str], key: Key, login: re.Match[str] | None) -> str:
        escape, name = match.groups()
        if escape:
            return match[0][1:]
        if name not in os.environ:
            raise self._error(key, f"the environment variable {name} is not set")
        if _NO_TEXT.search(os.environ[name]):
            raise self._error(key, f"the environment variable {name} is not text in this locale")
        is_before_host = match.string.startswith("@", match.end())
        is_password = is_before_host and login and login.end() == match.start()
        return quote(os.environ[name], safe="") if is_password else os.environ[name]

    def _error(self, key: Key, cause: str) -> ConfigError:
        return ConfigError(f"{self.document.place(key)}: {cause}")
