"""Reads a YAML file and validates it, with errors that name the line and the key."""

import os
import re
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from exporter.config.secrets import ABSENT_HASH, placeholder_for
from exporter.config.values import Section

# These limits fit a file with a thousand streams, and still refuse an alias bomb quickly.
MAX_BYTES = 1_000_000
MAX_VALUES = 200_000
MAX_DEPTH = 20
MAX_TEXT = 10_000_000  # Characters, after aliases are expanded.
MAX_ERRORS = 20

Key = tuple[str | int, ...]
_Model = TypeVar("_Model", bound=BaseModel)

_VARIABLE = re.compile(r"\$(\$?)\{([^{}]*)\}")
_BEFORE_PASSWORD = re.compile(r"[\w+]+://[^/:@]*:")
_INVALID_CHARACTER = re.compile(r"[\0\ud800-\udfff]")  # NUL and lone surrogates break C libraries.
_PASTED_TEXT = re.compile(r"""["';=]""")  # In a key, it is a sign of a JAAS line or a password.
_BLANK_ALLOWED = "ssl.endpoint.identification.algorithm"  # Java's way to turn that check off.
_YAML_TAGS = "tag:yaml.org,2002:"
_NULL = f"{_YAML_TAGS}null"
_MERGE = f"{_YAML_TAGS}merge"

_NEEDS_QUOTES = "a value that begins with {} must be put in quotes"
# Clearer messages, by a substring of PyYAML's. Its own for an alias or a tag may quote a secret.
_YAML_MESSAGES = {
    "'\\t'": "YAML does not allow a tab here: use spaces",
    "undefined alias": _NEEDS_QUOTES.format("*") + ", unless it names an anchor",
    "tag handle": _NEEDS_QUOTES.format("!"),
    "another document": "a second YAML document begins here, and only one is read",
    "mapping values": "a key cannot begin here: check the indentation, and that a plain space"
    " follows each colon, or put the value in quotes",
}
_PYDANTIC_MESSAGES = {
    "missing": "is required",
    "model_type": "must be a mapping of keys to values",
    "dict_type": "must be a mapping of keys to values",
    "list_type": "must be a list",
    "string_type": "must be a single value",
    "too_short": "must not be empty",
    "bool_parsing": "must be true or false",
    "int_parsing": "must be a whole number",
}


class ConfigError(Exception):
    """Says which key is wrong and why. It never quotes a value, which may be a secret."""


@dataclass
class Document:
    source: str
    data: object = None
    lines: dict[Key, int] = field(default_factory=dict)
    blanks: list[Key] = field(default_factory=list)  # Keys with no value, which `data` leaves out.
    unset: dict[Key, str] = field(default_factory=dict)  # The variables that a placeholder fills.

    def place(self, key: Key) -> str:
        """The prefix of an error about `key`, such as "tlsync.yml:3: streams[0].format"."""
        known = (key[:length] for length in range(len(key), 0, -1))
        line = next((self.lines[each] for each in known if each in self.lines), None)
        path = "".join(map(_step, key))
        where = self.source if line is None else f"{self.source}:{line}"
        return f"{where}: {path.removeprefix('.')}" if path else where


def _step(part: str | int) -> str:
    if isinstance(part, int):
        return f"[{part}]"
    return ".***" if _PASTED_TEXT.search(part) else f".{part}"


def read(path: Path) -> Document:
    """Parse a YAML file and expand its ${VARIABLES}. Raises ConfigError."""
    document = Document(str(path))
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ConfigError(f"{path}: is larger than {MAX_BYTES:,} bytes")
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


def validate(document: Document, model: type[_Model]) -> _Model:
    """Raises ConfigError, with one line for each wrong key."""
    # A blank setting takes its default. Any other blank key, such as a Kafka property, probably
    # had a value that YAML took for a comment or an anchor.
    settings = _keys(Section)
    for key in document.blanks:
        if key[-1] not in settings:
            cause = "has no value: remove it, or put a value that begins with # or & in quotes"
            raise ConfigError(f"{document.place(key)}: {cause}")
    try:
        return model.model_validate(document.data)
    except ValidationError as error:
        errors = error.errors(include_input=False)[:MAX_ERRORS]
        lines = [f"{document.place(each['loc'])}: {_cause(each, document)}" for each in errors]
        raise ConfigError("\n".join(lines)) from None


def _cause(error: ErrorDetails, document: Document) -> str:
    if error["type"] == "extra_forbidden":
        key = str(error["loc"][-1])
        known = _keys(Section)
        if key in known:
            return "unknown key here: it belongs at another level, so check its indentation"
        close = get_close_matches(key.lower(), known, n=1, cutoff=0.75)
        return f"unknown key; did you mean {close[0]}?" if close else "unknown key"
    if variable := document.unset.get(error["loc"]):
        return f"the environment variable {variable} is not set, and only a secret may be absent"
    message = error["msg"].removeprefix("Value error, ").replace("Input should", "must")
    return _PYDANTIC_MESSAGES.get(error["type"], message)


def _keys(section: type[BaseModel]) -> set[str]:
    return set(section.model_fields).union(*map(_keys, section.__subclasses__()))


class _Composer(yaml.SafeLoader):
    """Enforces the limits on depth and values while parsing, before the nodes fill memory."""

    def __init__(self, content: bytes, path: Path) -> None:
        super().__init__(content)
        self._path, self._depth, self._values = path, 0, 0

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        if index is not None:  # A mapping's key has no index, and is not counted.
            self._values += 1
        if self._depth > MAX_DEPTH:
            raise ConfigError(f"{self._path}: is nested more than {MAX_DEPTH} deep")
        if self._values > MAX_VALUES:
            raise ConfigError(f"{self._path}: has more than {MAX_VALUES:,} values")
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
    cause = next((clear for part, clear in _YAML_MESSAGES.items() if part in cause), cause)
    return f"{mark.line + 1 if mark else 1}: {cause}"


class _Reader:
    """Converts nodes to Python. Scalars stay text, so that 0123 or "no" keeps its spelling."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.values = self.characters = 0

    def value(self, node: yaml.Node, key: Key) -> object:
        self._count(key)
        self.document.lines.setdefault(key, node.start_mark.line + 1)
        if not node.tag.startswith(_YAML_TAGS):
            raise self._error(key, _NEEDS_QUOTES.format("!"))
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, key)
        if isinstance(node, yaml.SequenceNode):
            return [self.value(item, (*key, index)) for index, item in enumerate(node.value)]
        login = _BEFORE_PASSWORD.match(text := self._text(node, key))
        return _VARIABLE.sub(lambda match: self._variable(match, key, login), text)

    def _count(self, key: Key) -> None:
        self.values += 1
        if self.values > MAX_VALUES or len(key) > MAX_DEPTH:
            limits = f"{MAX_VALUES:,} values or {MAX_DEPTH} levels"
            raise ConfigError(f"{self.document.source}: has more than {limits}")

    def _text(self, node: yaml.Node, key: Key) -> str:
        text: str = node.value
        self.characters += len(text)
        if self.characters > MAX_TEXT:
            cause = f"its aliases repeat more than {MAX_TEXT:,} characters"
            raise ConfigError(f"{self.document.source}: {cause}")
        if _INVALID_CHARACTER.search(text):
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
            elif child.tag == _NULL and (name, child.value) != (_BLANK_ALLOWED, ""):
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
            if (placeholder := placeholder_for(name)) is None:
                raise self._error(key, f"the environment variable {name} is not set")
            self.document.unset[key] = name
            return _in_form_of(key, placeholder) if match[0] == match.string else placeholder
        if _INVALID_CHARACTER.search(os.environ[name]):
            raise self._error(key, f"the environment variable {name} is not text in this locale")
        if key[-1:] == ("sasl.jaas.config",) and _is_quoted(match):
            return re.sub(r"""[\\"']""", r"\\\g<0>", os.environ[name])
        is_before_host = match.string.startswith("@", match.end())
        is_password = is_before_host and login and login.end() == match.start()
        return quote(os.environ[name], safe="") if is_password else os.environ[name]

    def _error(self, key: Key, cause: str) -> ConfigError:
        return ConfigError(f"{self.document.place(key)}: {cause}")


def _is_quoted(variable: re.Match[str]) -> bool:
    return variable.string.startswith(('"', "'"), variable.end())


def _in_form_of(key: Key, placeholder: str) -> str:
    """A placeholder that passes for the key's whole value, where a secret has a form of its own."""
    match key:
        case (*_, "sql"):
            return f"sqlite:///{placeholder}"  # It needs no driver.
        case ("streams", _, "url"):
            return f"wss://absent.invalid/{placeholder}"
        case (*_, "url" | "stop" | "resume" | "http" | "sasl.oauthbearer.token.endpoint.url"):
            return f"https://absent.invalid/{placeholder}"
        case (*_, "basic.auth.user.info"):
            return f"user:{placeholder}"
        case ("basic_auth_users", _):
            return ABSENT_HASH
    return placeholder
