"""The token with which Alertmanager stops a receiver, and the one with which a person resumes."""

import json
import os
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import cast

import yaml

from exporter.cli.monitoring.login import read_shared_secret
from exporter.cli_support.output import CliError
from exporter.config.schema import Scope, TokenConfig
from exporter.config.secrets import has_placeholder


@dataclass(frozen=True)
class TokenPlan:
    stop: TokenConfig
    operate: TokenConfig
    added: list[TokenConfig]  # Those of the two that the configuration lacks.
    to_create: list[Path]


def plan_tokens(configured: list[TokenConfig], folder: Path) -> TokenPlan:
    """A token that the configuration lacks gets a file in `folder`. Raises CliError."""
    added: list[TokenConfig] = []

    def add(name: str, scope: Scope) -> TokenConfig:
        taken = {each.name for each in configured} | {each.file.name for each in configured}
        names = (name if number == 1 else f"{name}-{number}" for number in count(1))
        name = next(each for each in names if each not in taken)
        added.append(TokenConfig.model_construct(name=name, file=folder / name, may=[scope]))
        read_shared_secret(folder / name)  # An earlier run's file may have been damaged.
        return added[-1]

    # A secret has the scopes of every token that names its file.
    wider = {os.path.realpath(each.file) for each in configured if set(each.may) != {"stop"}}
    stoppers = [each for each in configured if os.path.realpath(each.file) not in wider]
    stoppers.sort(key=lambda token: "alert" not in token.name.lower())
    operators = [each for each in configured if "operate" in each.may]
    stop = stoppers[0] if stoppers else add("alertmanager", "stop")
    operate = operators[0] if operators else add("operator", "operate")
    for token in (stop, operate):
        if has_placeholder(token.file):
            raise CliError(f"The file of the token {token.name} has a variable that is not set.")
    read_shared_secret(stop.file)
    files = [each.file for each in configured if _can_create(each.file, folder.parent)]
    files += [each.file for each in added if not os.path.lexists(each.file)]
    return TokenPlan(stop, operate, added, list(dict.fromkeys(files)))


def _can_create(file: Path, own_folder: Path) -> bool:
    """A missing folder elsewhere, such as /run/secrets, is probably another machine's."""
    if os.path.lexists(file) or has_placeholder(file):
        return False
    is_local = not file.is_absolute() or file.is_relative_to(own_folder.absolute())
    return is_local or os.access(file.parent, os.W_OK)


def with_tokens(file: Path, tokens: list[TokenConfig]) -> str:
    """The file's text with more tokens. Comments and variables stay. Raises CliError."""
    content = file.read_bytes()
    text = content.decode(yaml.reader.Reader(content).encoding or "utf-8")
    text = text.removeprefix("\N{BYTE ORDER MARK}").replace("\r\n", "\n")
    entries = [_entry(token) for token in tokens]
    before = yaml.load(text, yaml.BaseLoader)  # Every value stays text.
    result = _insert(text, entries) if before and "<<" not in before else text
    after = yaml.load(result, yaml.BaseLoader)
    if result == text or after | {"tokens": None} != before | {"tokens": None}:
        lines = "".join(f"\n  - {entry}" for entry in entries)
        raise CliError(f"Add these under `tokens` in {file}, and run init again:{lines}")
    return result


def _entry(token: TokenConfig) -> str:
    path = str(token.file.absolute()).replace("${", "$${")
    quoted = json.dumps(path, ensure_ascii=False)
    return f"{{name: {token.name}, file: {quoted}, may: [{token.may[0]}]}}"


def _insert(text: str, entries: list[str]) -> str:
    def splice(start: int, new: str, end: int | None = None) -> str:
        return text[:start] + new + text[end or start :]

    root = cast(yaml.MappingNode, yaml.compose(text, yaml.SafeLoader))
    first = root.value[0][0].start_mark
    tokens = next((value for key, value in root.value if key.value == "tokens"), None)
    inline = ", ".join(entries)
    if tokens is None and root.flow_style:
        return splice(first.index, f"tokens: [{inline}], ")
    if tokens is None:
        lines = ["tokens:", *(f"  - {entry}" for entry in entries)]
        indented = "".join(f"{' ' * first.column}{line}\n" for line in lines)
        return splice(root.end_mark.index, f"\n{indented}")
    if isinstance(tokens, yaml.ScalarNode):  # The key has no value.
        return splice(tokens.start_mark.index, f" [{inline}]", tokens.end_mark.index)
    opening = next(
        each
        for each in yaml.scan(text)
        if isinstance(each, yaml.FlowSequenceStartToken | yaml.BlockEntryToken)
        and each.start_mark.index >= tokens.start_mark.index
    )
    if tokens.flow_style:
        return splice(opening.end_mark.index, f"{inline}, ")
    indent = " " * opening.start_mark.column
    return splice(opening.start_mark.index, "".join(f"- {each}\n{indent}" for each in entries))
