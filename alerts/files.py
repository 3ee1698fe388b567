"""The rule files. They are written as text, since a YAML library would drop the comments."""

import re
import textwrap
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

from alerts import groups
from alerts.model import Alert, Record, Scope
from alerts.templates import annotations

FOLDER = Path(__file__).with_name("rules")
WIDTH = 110


def generate() -> dict[Path, str]:
    names = [module.name for module in iter_modules(groups.__path__)]
    return {FOLDER / f"{name}.yml": "\n".join(_file(name)) + "\n" for name in names}


def _file(name: str) -> Iterator[str]:
    group = import_module(f"{groups.__name__}.{name}")
    yield f"# Written from alerts/groups/{name}.py by `make generate`."
    yield from _comment(group.__doc__ or "", indent=0)
    yield "groups:"
    yield f"  - name: tlsync-{name}"
    if interval := getattr(group, "INTERVAL", None):
        yield f"    interval: {interval}"
    yield "    rules:"
    for place, rule in enumerate(group.RULES):
        if place:
            yield ""
        yield from _comment(rule.comment, indent=6)
        yield from _alert(rule) if isinstance(rule, Alert) else _record(rule)


def _record(record: Record) -> Iterator[str]:
    yield f"      - record: {record.name}"
    yield from _expr(_dedent(record.expr))


def _alert(alert: Alert) -> Iterator[str]:
    yield f"      - alert: {alert.name}"
    is_of_stream = alert.scope in (Scope.RECEIVER, Scope.STREAM)
    yield from _expr(_across_failover(alert) if is_of_stream else _dedent(alert.expr))
    if alert.wait:
        yield f"        for: {alert.wait}"
    yield "        labels:"
    yield from (f"          {name}: {value}" for name, value in alert.labels.items())
    yield "        annotations:"
    for name, lines in annotations(alert).items():
        if len(lines) == 1:
            yield f"          {name}: {lines[0]}"
        else:
            yield f"          {name}: >-"
            for line in lines:
                yield from _template(line) if line else [""]


def _template(text: str) -> Iterator[str]:
    """Begins a line with each `{{-`, and keeps short actions whole."""
    text = re.sub(r"\{\{[^{}]{,80}\}\}", lambda action: action[0].replace(" ", "\0"), text)
    for part in re.split(r" (?=\{\{-)", text):
        yield from (line.replace("\0", " ") for line in _wrap(part, " " * 12))


def _across_failover(alert: Alert) -> str:
    """Makes one alert of both replicas' series, and keeps it while neither exports the stream."""
    return (
        f"max without (replica, alertname, alertstate, {', '.join(alert.labels)}) (\n"
        f"{textwrap.indent(_dedent(alert.expr), '  ')}\n"
        f'  or ALERTS{{alertname="{alert.name}"}}'
        " and on (job, instance, stream) (tlsync:recent_up unless tlsync_up)\n"
        ")"
    )


def _expr(text: str) -> Iterator[str]:
    yield "        expr: |"
    yield textwrap.indent(text, " " * 10)


def _comment(text: str, indent: int) -> list[str]:
    return _wrap(" ".join(text.split()), " " * indent + "# ")


def _wrap(text: str, prefix: str) -> list[str]:
    """Breaks only at spaces, which YAML's `>` puts back."""
    lines = textwrap.wrap(text, WIDTH - len(prefix), break_long_words=False, break_on_hyphens=False)
    return [prefix + line for line in lines]


def _dedent(text: str) -> str:
    return textwrap.dedent(text).strip()
