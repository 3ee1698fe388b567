"""Checks a document against a schema, and words what is wrong with it."""

from difflib import get_close_matches
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from exporter.config.document import ConfigError, Document, read
from exporter.config.schema import Config
from exporter.config.values import Section

__all__ = ["ConfigError", "load", "validate"]

MOST_ERRORS = 20

_Model = TypeVar("_Model", bound=BaseModel)

_CAUSES = {
    "missing": "is required",
    "model_type": "must be a mapping of keys to values",
    "dict_type": "must be a mapping of keys to values",
    "list_type": "must be a list",
    "string_type": "must be a single value",
    "too_short": "must not be empty",
    "bool_parsing": "must be true or false",
    "int_parsing": "must be a whole number",
}


def load(path: Path) -> Config:
    return validate(read(path), Config)


def validate(document: Document, model: type[_Model]) -> _Model:
    # A blank setting takes its default. A blank property is a value that YAML has swallowed.
    settings = _keys(Section)
    for key in document.blanks:
        if key[-1] not in settings:
            cause = "has no value: remove it, or put a value that begins with # or & in quotes"
            raise ConfigError(f"{document.place(key)}: {cause}")
    try:
        return model.model_validate(document.data)
    except ValidationError as error:
        errors = error.errors(include_input=False)[:MOST_ERRORS]
        lines = [f"{document.place(each['loc'])}: {_cause(each)}" for each in errors]
        raise ConfigError("\n".join(lines)) from None


def _cause(error: ErrorDetails) -> str:
    if error["type"] == "extra_forbidden":
        key = str(error["loc"][-1])
        known = _keys(Section)
        if key in known:
            return "unknown key here: it belongs at another level, so check its indentation"
        close = get_close_matches(key.lower(), known, n=1, cutoff=0.75)
        return f"unknown key; did you mean {close[0]}?" if close else "unknown key"
    message = error["msg"].removeprefix("Value error, ").replace("Input should", "must")
    return _CAUSES.get(error["type"], message)


def _keys(section: type[BaseModel]) -> set[str]:
    return set(section.model_fields).union(*map(_keys, section.__subclasses__()))
