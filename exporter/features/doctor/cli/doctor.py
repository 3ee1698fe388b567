import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from urllib.parse import urlencode

import click
from click.core import ParameterSource
from msgspec import Struct
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from exporter import logs
from exporter.cli_support.client import Client, url_option
from exporter.cli_support.options import StreamFlags, json_option, kafka_only, stream_options
from exporter.cli_support.output import CliError, ExitCode, console, exit_on_bad_config, print_json
from exporter.config import Config
from exporter.config.values import parse_duration
from exporter.features.doctor.checks import run_checks
from exporter.features.doctor.kafka import Sampler, read_setup
from exporter.features.doctor.model import StreamFacts
from exporter.features.doctor.views import CheckReport, CheckResult, Verdict
from exporter.formats.dialects import dialect_of
from exporter.model.events import Problem
from exporter.sources.checkpoints import checkpoint_tasks
from exporter.sources.clients import Connection
from exporter.sources.cluster import Cluster
from exporter.sources.sql import SqlCheckpoint
from exporter.sources.topics import by_cluster, kafka_tasks, stream_topics
from exporter.status.wording import counted

_LABELS = {
    Verdict.RISK: Text("RISK", "bold red"),
    Verdict.UNCHECKED: Text("not checked", "yellow"),
    Verdict.SOUND: Text("sound", "green"),
}
_EXIT_STATUSES = {
    Verdict.RISK: ExitCode.PROBLEM,
    Verdict.UNCHECKED: ExitCode.UNKNOWN,
    Verdict.SOUND: ExitCode.OK,
}


class _Stream(Struct):
    checkup: CheckReport | None = None


class _Status(Struct):
    streams: list[_Stream]


@click.command()
@click.argument("stream", required=False)
@stream_options
@click.option(
    "--outage",
    type=parse_duration,
    metavar="DURATION",
    help="The longest that a receiver may be down without losing records.",
    show_default="doctor.outage, or 1d",
)
@url_option
@json_option
def doctor(
    stream: str | None, flags: StreamFlags, outage: float | None, client: Client, as_json: bool
) -> None:
    """Find the Kafka settings that will lose data, and print the commands that fix them.

    It changes nothing. With STREAM it prints what the sidecar at --url last found, and otherwise it
    needs no sidecar. Exits 1 on a risk, and else 2 if something could not be checked.

    \b
    Example:
      tlsync doctor --bootstrap kafka:9092 --topic DATA_CHANGE --outage 3d
    """
    if stream is None:
        if click.get_current_context().get_parameter_source("url") is ParameterSource.COMMANDLINE:
            raise click.UsageError("With --url, name the sidecar's STREAM.")
        streams = _ask_kafka(flags, outage)
    elif outage or flags != StreamFlags(None, None, None, (), None):
        raise click.UsageError("Give either a sidecar's STREAM, or the options that reach Kafka.")
    else:
        streams = {stream: _ask_sidecar(client, stream)}
    all_results = [result for results in streams.values() for result in results]
    if as_json:
        print_json(
            {
                "streams": [
                    {"stream": n, "verdict": _worst(r), "results": r} for n, r in streams.items()
                ]
            }
        )
    else:
        for name, results in streams.items():
            _print(name, results)
        console().print(_summary(all_results), soft_wrap=True)
    raise SystemExit(_EXIT_STATUSES[_worst(all_results)])


def _ask_sidecar(client: Client, stream: str) -> list[CheckResult]:
    (view,) = client.get(f"/api/v1/status?{urlencode({'stream': stream})}", _Status).streams
    if view.checkup is None:
        raise CliError(f"The sidecar has made no check of {stream!r}. `tlsync status` may say why.")
    return view.checkup.results


def _ask_kafka(flags: StreamFlags, outage: float | None) -> dict[str, list[CheckResult]]:
    logs.configure("error")
    with exit_on_bad_config():
        config = kafka_only(flags.load())
        kafka_tasks(config, [])  # These two contact nothing, and raise for wrong settings.
        list(checkpoint_tasks(config))
    if not config.streams:
        raise CliError("The configuration names no stream. A sidecar checks what it discovers.")
    if outage:
        stated = config.doctor.model_copy(update={"outage": outage})
        config = config.model_copy(update={"doctor": stated})
    return {name: _results(report) for name, report in _check_once(config)}


def _check_once(config: Config) -> Iterator[tuple[str, CheckReport | Problem]]:
    """Yield each stream's name, with its report or why there is none."""
    senders, outage = {each.name: each.sender for each in config.streams}, config.doctor.outage
    for topics in by_cluster(stream_topics(config)).values():
        connection = Connection(kafka := topics[0].kafka)
        setup = read_setup(connection, {topic.settings.topic for topic in topics}, outage)
        if isinstance(setup, Problem):
            yield from ((topic.settings.name, setup) for topic in topics)
            continue
        with closing(Cluster(connection)) as cluster:
            for topic in topics:
                stream, sender = topic.settings, senders[topic.settings.name]
                sampler = Sampler(cluster, connection, stream, topic.format)
                traffic = sampler.traffic(SqlCheckpoint(sender) if sender else None)
                own, dialect = setup.topics[stream.topic], dialect_of(sender)
                facts = StreamFacts(stream, kafka, outage, own, setup.brokers, traffic, dialect)
                yield stream.name, run_checks(facts, time.time())


def _results(report: CheckReport | Problem) -> list[CheckResult]:
    if isinstance(report, Problem):
        return [CheckResult("everything", Verdict.UNCHECKED, report.message)]
    return report.results


def _worst(results: list[CheckResult]) -> Verdict:
    return min((each.verdict for each in results), key=list(Verdict).index)


def _print(stream: str, results: list[CheckResult]) -> None:
    screen = console()
    screen.print(Text(f"Stream {stream}\n", "bold"))
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for verdict in (Verdict.SOUND, Verdict.UNCHECKED):
        for each in results:
            if each.verdict is verdict:
                table.add_row(_LABELS[verdict], each.check, Text(each.detail))
    screen.print(table)
    for each in results:
        if each.verdict is Verdict.RISK:
            screen.print(Text.assemble("\n", _LABELS[each.verdict], (f" {each.check}", "bold")))
            screen.print(Padding(Text(f"{each.detail}\n{each.remedy}"), (0, 2), expand=False))
            for command in each.commands:  # On one line, so that it can be pasted.
                screen.print(Text(f"    {command}", "cyan"), soft_wrap=True)
    screen.print()


def _summary(results: list[CheckResult]) -> Text:
    counts = Counter(each.verdict for each in results)
    text = (
        f"{counted(counts[Verdict.RISK], 'risk')}, {counts[Verdict.UNCHECKED]} not checked,"
        f" {counts[Verdict.SOUND]} sound."
    )
    return Text(text, _LABELS[_worst(results)].style)
