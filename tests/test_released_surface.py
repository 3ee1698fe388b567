"""What was released keeps working: each line of `released_surface.txt` must still be true.

Additions pass. At a release, add them to that file (this never removes a line):

    .venv/bin/python -m tests.test_released_surface
"""

import gzip
import inspect
import json
import re
import tempfile
from contextlib import closing
from datetime import UTC, datetime, timedelta
from enum import Enum
from importlib import import_module
from pathlib import Path
from typing import Literal, get_args, get_origin

import click
import yaml
from confluent_kafka import Producer
from pydantic import BaseModel

import tlsync
from exporter.cli import main
from exporter.config import Config
from tests.support.sidecar import Sidecar
from tests.support.waiting import wait_for

ROOT = Path(__file__).parents[1]
GOLDEN = Path(__file__).with_name("released_surface.txt")
STATE = ROOT / "tests/exporter/storage/format-1/mixed"


def private_parts():
    """The web configuration's model, and each metric's labels: a scrape shows only those in use."""
    from exporter.config.web import WebConfig
    from exporter.features.registry import CATALOGUE
    from exporter.metrics.kafka_exporter import FAMILIES

    labels = {metric.name: metric.labels for metric in CATALOGUE}
    return WebConfig, labels | {f"kafka_{name}": own for name, (own, _) in FAMILIES.items()}


def plain(value):
    """A default value as text that names no class."""
    if isinstance(value, Enum):
        return plain(value.value)
    if isinstance(value, re.Pattern):
        return plain(value.pattern)
    if type(value) in (list, tuple):
        return f"[{', '.join(map(plain, value))}]"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return json.dumps(value, default=str) if not isinstance(value, tuple) else f'"{value}"'


# Commands


def commands(command=main, path="tlsync"):
    context = click.Context(command, **command.context_settings)
    yield path
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    for parameter in command.params:
        facts = parameter.to_info_dict()
        # A default that is applied later is known only from the help, where it may be prose.
        shown = getattr(parameter, "show_default", None)
        default = shown if isinstance(shown, str) and " " not in shown else facts["default"]
        traits = " (flag)" * facts.get("is_flag", False)
        traits += " (repeated)" * (parameter.multiple or parameter.nargs == -1)
        traits += " (required)" if parameter.required else f" = {plain(default)}"
        names = [*parameter.opts, *parameter.secondary_opts]
        if parameter in arguments:
            names = [f"{arguments.index(parameter) + 1}:{parameter.human_readable_name}"]
        yield from (f"{path} {name}{traits}" for name in names)
        yield from (f"{path} {names[0]} may be {c}" for c in facts["type"].get("choices", ()))
        if parameter.envvar:
            yield f"{path} {names[0]} from ${parameter.envvar}"
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from commands(command.get_command(context, name), f"{path} {name}")


# Configuration


def keys(model, prefix=""):
    for name, field in model.model_fields.items():
        path, default = prefix + (field.alias or name), field.get_default(call_default_factory=True)
        if field.is_required():
            yield f"{path} (required)"
        else:
            yield path if isinstance(default, BaseModel) else f"{path} = {plain(default)}"
        yield from keys_within(field.annotation, path)


def keys_within(kind, path):
    if get_origin(kind) is Literal:
        yield from (f"{path} may be {value}" for value in get_args(kind))
    elif inspect.isclass(kind) and issubclass(kind, Enum):
        yield from (f"{path} may be {member.value}" for member in kind)
    elif inspect.isclass(kind) and issubclass(kind, BaseModel):
        yield from keys(kind, f"{path}.")
    else:
        for argument in get_args(kind):
            yield from keys_within(argument, path + "[]" * (get_origin(kind) is list))


# The library


def library():
    for name in tlsync.__all__:
        yield from exported(f"tlsync.{name}", getattr(tlsync, name))
    for name in import_module("tlsync.guard").__all__:
        yield f"tlsync.guard.{name}"


def exported(path, value):
    yield path if callable(value) or inspect.ismodule(value) else f"{path} = {plain(value)}"
    if inspect.ismodule(value):
        for name in value.__all__:
            yield from exported(f"{path}.{name}", getattr(value, name))
    elif inspect.isclass(value):
        yield from members(path, value)
    elif callable(value):
        yield from parameters(path, value)


def members(path, kind):
    for base in kind.__mro__[1:]:
        if base.__name__ in ("Exception", "ValueError", "str", "tuple", *tlsync.__all__):
            yield f"{path} is a {base.__name__}"
    if issubclass(kind, Enum):
        yield from (f"{path}.{member.name} = {plain(member)}" for member in kind)
        return
    own = [base for base in kind.__mro__ if base.__module__.startswith("tlsync")]
    attributes = {name: value for base in reversed(own) for name, value in vars(base).items()}
    is_protocol = attributes.get("_is_protocol")
    if not is_protocol and ("__init__" in attributes or not issubclass(kind, Exception)):
        yield from parameters(path, kind)
    for name, value in attributes.items():
        if not name.startswith("_") or name in ("__enter__", "__exit__"):
            yield f"{path}.{name}"
            if inspect.isroutine(value) and not name.startswith("_"):
                yield from parameters(f"{path}.{name}", getattr(kind, name))


def parameters(path, function):
    """A line each, so that one more may be added; and a line for all that a caller must give."""
    given = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    variadic = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    required = [p.name for p in given if p.default is p.empty and p.kind not in variadic]
    yield f"{path}() requires {', '.join(required) or 'nothing'}"
    # A parameter that has since got a default can still be given in its place.
    positional = [p.name for p in given if p.kind is p.POSITIONAL_OR_KEYWORD]
    for count in range(len(required) + 1, len(positional) + 1):
        if set(required) <= set(positional):
            yield f"{path}() requires {', '.join(positional[:count])}"
    for place, each in enumerate(given, 1):
        where = "keyword" if each.kind is each.KEYWORD_ONLY else place
        if each.default is not each.empty:
            default = re.sub(r"<function (\w+).*", r'\1"', plain(each.default))
            yield f"{path}() {where}:{each.name} = {default}"
        elif each.kind is each.KEYWORD_ONLY or each.kind in variadic:
            yield f"{path}() {where}:{each.name}"


# Routes and metrics, from a running sidecar

RECEIVER = "/api/v1/streams/{stream}/receivers/{receiver}"
REASON = {"reason": "a test"}
REPORT = {
    "instance": "pod-a",
    "checkpoint": {"1": "8"},
    "stopped": False,
    "queue_depth": 1,
    "queue_oldest_at": 1,
    "stage_seconds": {"receive": 1, "validate": 1, "write": 1, "checkpoint": 1},
    "reconnects": 1,
    "duplicates": 1,
    "idempotency_conflicts": 1,
    "dead_letters": 1,
    "position": "1",
    "socket": {"connected": True, "last_record_at": 1},
}
CLUE = {"kind": "sql_failed", "code": "ODPS-1", "instance": "1a", "position_ms": 1}
STOP_LABELS = {"action": "stop-receiver", "stream": "orders", "receiver": "braked"}

# Objects whose keys are data, such as origins and brakes' names.
MAPS = re.compile(
    r"(^checks|^checkpoint|\.(brakes|unready_brakes|committed_\w+|gap_totals|invalid|owners))$"
)


def requests():
    """Each is a route, the body to post if any, and names that differ from the usual ones."""
    day = str(datetime.now(UTC).date() - timedelta(days=2))
    for route in ("/", "/metrics", "/livez", "/readyz", "/health", "/gate/{stream}/{receiver}"):
        yield route, None, {}
    for route in ("status", "gaps", "history", "jobs"):
        yield f"/api/v1/{route}", None, {}
    for route in ("/health", "/api/v1/status", "/api/v1/gaps"):
        yield route + "?stream={stream}&receiver={receiver}", None, {}
    yield "/gate/{stream}/{receiver}", None, {"receiver": "accepted"}
    yield "/gate/{stream}/{receiver}", None, {"receiver": "nobody"}
    yield f"{RECEIVER}/recovery", None, {"stream": "resent", "receiver": "crm"}
    yield f"{RECEIVER}/completeness", None, {}
    yield "/api/v1/alerts", {"alerts": [{"status": "firing", "labels": STOP_LABELS}]}, {}
    yield f"{RECEIVER}/report", REPORT, {}
    yield f"{RECEIVER}/stop", REASON, {}
    move = {"partition": 0, "from_offset": 2, "to_offset": 3}
    yield f"{RECEIVER}/recover", REASON | {"moves": [move]}, {}
    yield f"{RECEIVER}/ack", REASON | {"gap": None}, {}
    yield f"{RECEIVER}/resume", REASON | {"force": True}, {}
    yield f"{RECEIVER}/vouch", REASON, {"stream": "garbled", "receiver": "erp"}
    yield f"{RECEIVER}/full-load", {"tables": ["orders"], "done": True}, {}
    yield "/api/v1/streams/{stream}/hold", REASON | {"seconds": 60}, {}
    yield "/api/v1/streams/{stream}/reconnect", REASON | {"begin": "now"}, {"stream": "sales"}
    run = {"status": "failed", "day": day, "log": None, "clue": CLUE}
    yield "/api/v1/jobs/{job}/report", run, {}
    yield "/api/v1/jobs/{job}/restart", REASON | {"day": day}, {}
    yield "/api/v1/jobs/{job}/why?day={day}", None, {"day": day}


def json_keys(value, path=""):
    """The dotted path of each key."""
    if isinstance(value, list):
        for item in value:
            yield from json_keys(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            inner = f"{path}.{'*' if MAPS.search(path) else key}".removeprefix(".")
            yield inner
            yield from json_keys(item, inner)


def routes(sidecar):
    """A body's keys are checked by sending them, since the routes refuse unknown ones."""
    for route, body, names in requests():
        path = route.format(**{"stream": "orders", "receiver": "braked", "job": "hourly"} | names)
        response = sidecar.get(path) if body is None else sidecar.post(path, body)
        title = f"{'GET' if body is None else 'POST'} {route}"
        yield f"{title} answers {response.code}"
        if response.code == 200:
            yield from (f"{title} takes {key}" for key in json_keys(body))
        if response.text.startswith("{") and "?stream" not in route:
            yield from (f"{title} gives {key}" for key in json_keys(response.json()))


def metrics(sidecar):
    labels = private_parts()[1]
    scrape = sidecar.get("/metrics").text
    for name, kind in re.findall(r"(?m)^# TYPE ((?:tlsync|kafka)_\w+) (\w+)", scrape):
        yield f"{name} {kind} {{{','.join(sorted(labels[name]))}}}"


def alerts():
    for file in sorted(ROOT.glob("alerts/rules/*.yml")):
        for group in yaml.safe_load(file.read_text())["groups"]:
            yield from (rule["alert"] for rule in group["rules"] if "alert" in rule)


def has_heard_from_sources(sidecar):
    """Some objects in the status are null until a source has answered, or has failed."""
    streams = {stream["name"]: stream for stream in sidecar.status()["streams"]}
    live = streams["live"]
    has_layout = any(partition["layout"] for partition in live["partitions"])
    return streams["sales"]["problem"] and live["checkup"] and has_layout


def surface(folder):
    """The lines that are true now, by section."""
    config = yaml.safe_load(STATE.with_suffix(".yml").read_text())
    del config["dataworks"], config["jobs"][0]["dataworks"]  # Its SDK is slow to import.
    broker = Producer({"test.mock.num.brokers": 1, "log_level": 2})  # librdkafka's embedded one.
    (address,) = broker.list_topics("live", timeout=30).brokers.values()
    kafka = {"bootstrap.servers": f"{address.host}:{address.port}"}
    config["streams"].append({"name": "live", "topic": "live", "kafka": kafka})
    sidecar = Sidecar(folder, config)
    sidecar.state.write_bytes(gzip.decompress(STATE.with_suffix(".sqlite.gz").read_bytes()))
    with closing(broker), sidecar:
        wait_for(lambda: has_heard_from_sources(sidecar))
        served = {"routes": list(routes(sidecar)), "metrics": list(metrics(sidecar))}
    return served | {
        "commands": list(commands()),
        "configuration": list(keys(Config)),
        "web configuration": list(keys(private_parts()[0])),
        "alerts": list(alerts()),
        "library": list(library()),
    }


# The golden file. Lines that differ in one name are written as one: `gaps[].(id|cause)`.


def released():
    sections = {}
    for block in GOLDEN.read_text().split("\n## ")[1:]:
        title, *lines = block.strip().splitlines()
        sections[title] = [each for line in lines for each in unfolded(line)]
    return sections


def unfolded(line):
    match = re.fullmatch(r"(.*)\(([^()]+\|[^()]+)\)(.*)", line)
    return [match[1] + name + match[3] for name in match[2].split("|")] if match else [line]


def folded(lines):
    last_name = r"(.* (?:gives|takes) (?:\S*\.)?|.* may be |[\w.]+\.)([\w*-]+)()"
    command = r"(tlsync )([a-z][a-z -]*?)( --(?:url|\w+-file|user|json) .*)"
    groups = {}
    for line in dict.fromkeys(lines):
        match = re.fullmatch(last_name, line) or re.fullmatch(command, line)
        start, name, end = match.groups() if match else (line, "", "")
        groups.setdefault((start, end), []).append(name)
    for (start, end), names in groups.items():
        for part in (names[index : index + 7] for index in range(0, len(names), 7)):
            yield f"{start}({'|'.join(part)}){end}" if part[1:] else start + part[0] + end


def test_nothing_that_was_released_is_removed_or_changed(tmp_path):
    sections, current = released(), surface(tmp_path)
    assert sections.keys() == current.keys()
    gone = [
        line
        for title, lines in sections.items()
        for line in lines
        # What was required may become optional.
        if not {line, line.replace(" (required)", " = null")} & set(current[title])
    ]
    assert not gone, "No longer true:\n" + "\n".join(gone)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        old, new = released(), surface(Path(temporary))
    text = "# What was released. See test_released_surface.py. `a.(b|c)` stands for a.b and a.c.\n"
    for title, lines in new.items():
        text += f"\n## {title}\n" + "\n".join(folded([*old.get(title, ()), *lines])) + "\n"
    GOLDEN.write_text(text)
