from collections.abc import Iterator

import click
from rich.filesize import decimal
from rich.progress import (
    BarColumn,
    Progress,
    TaskID,
    TaskProgressColumn,
    TextColumn,
    TimeRemainingColumn,
)
from rich.table import Table
from rich.text import Text

from exporter import logs
from exporter.cli_support import options
from exporter.cli_support.output import CliError, ExitCode, console, exit_on_bad_config, print_json
from exporter.cli_support.signals import stop_event
from exporter.config import Config
from exporter.formats import FORMATS
from exporter.scan.reading import ScanError, Scanned, read_topics
from exporter.scan.result import GroupReport, ScanOutcome, ScanReport, TopicGap, summarize
from exporter.status.views import LocationView
from exporter.status.wording import counted, revision_range

_VERDICTS = {
    ScanOutcome.WHOLE: Text("WHOLE: no gap found.", "green"),
    ScanOutcome.BROKEN: Text("BROKEN: the stream has gaps or unreadable records.", "bold red"),
    ScanOutcome.UNKNOWN: Text("UNKNOWN: no gap found, but one cannot be ruled out.", "yellow"),
}


@click.command()
@options.stream_options
@options.json_option
def scan(flags: options.StreamFlags, as_json: bool) -> None:
    """Read a whole topic once: its gaps, duplicates and versions, and what each group would miss.

    It joins no group and commits nothing. Exits 1 on a gap or an unreadable record, and 2 where
    it cannot tell.

    \b
    Example:
      tlsync scan --bootstrap kafka:9092 --topic DATA_CHANGE --group kb-consumer-group-1
    """
    logs.configure("error")
    with exit_on_bad_config():
        topics = _read(options.kafka_only(flags.load()))
    groups_are_named = bool(flags.file or flags.groups)
    reports = [summarize(each, groups_are_named) for each in topics]
    if as_json:
        print_json({"streams": reports})
    else:
        for index, report in enumerate(reports):
            if index > 0:
                click.echo()
            _print(report)
    outcomes = {report.outcome for report in reports}
    if ScanOutcome.BROKEN in outcomes:
        raise SystemExit(ExitCode.PROBLEM)
    raise SystemExit(ExitCode.UNKNOWN if ScanOutcome.UNKNOWN in outcomes else ExitCode.OK)


def _read(config: Config) -> list[Scanned]:
    screen = console(stderr=True)
    bars = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TextColumn("{task.completed:,} offsets"),
        TimeRemainingColumn(),
        console=screen,
        transient=True,
        disable=not screen.is_terminal,
    )
    tasks: dict[str, TaskID] = {s.name: bars.add_task(s.name, total=None) for s in config.streams}

    def show(stream: str, read: int, total: int) -> None:
        bars.update(tasks[stream], completed=read, total=total)

    try:
        with bars:
            return read_topics(config, show, stop_event())
    except ScanError as error:
        raise CliError(str(error)) from None


def _print(report: ScanReport) -> None:
    screen = console()
    facts = Table.grid(padding=(0, 2))
    facts.add_column(style="bold")
    facts.add_column(overflow="fold")
    for title, text in _facts(report):
        facts.add_row(title, Text(text))
    screen.print(facts)
    for label, colour, text in _findings(report):
        screen.print(Text.assemble("\n", (label, colour), f" {text}"), soft_wrap=True)
    verdict = _VERDICTS[report.outcome]
    if report.conflicts and not report.gaps:
        verdict = Text("BROKEN: the stream uses revisions again for other data.", "bold red")
    screen.print(Text.assemble("\n", verdict), soft_wrap=True)


def _facts(report: ScanReport) -> Iterator[tuple[str, str]]:
    yield "Topic", f"{report.topic}, {counted(len(report.partitions), 'partition')}"
    yield "Changesets", f"{report.changesets:,} in {decimal(report.bytes)}"
    if report.origins:
        linked = FORMATS[report.format].linked_name
        yield "Versions", f"{report.linked:,} {linked}, {report.legacy:,} legacy"
        yield (
            "Origins",
            "\n".join(f"{o.origin}, up to revision {o.received}" for o in report.origins),
        )
        yield "Gaps", f"{len(report.gaps):,}"
        yield "Duplicates", f"{report.duplicates:,}"
        yield "Conflicts", f"{report.conflicts:,}"
    unreadable = ", ".join(f"{count:,} {reason}" for reason, count in report.unreadable.items())
    if last := report.last_unreadable:
        unreadable += f"; the last at offset {last.offset} of partition {last.partition}"
    yield "Unreadable", unreadable or "0"
    for group in report.groups:
        yield "Group", f"{group.group}: {_group_summary(group)}"


def _group_summary(group: GroupReport) -> str:
    if group.gaps:
        verdict = counted(len(group.gaps), "gap")
    else:
        verdict = "cannot tell what it would miss" if group.doubts else "would miss nothing"
    if group.queue_depth is None or not group.committed_offsets:
        return verdict
    return f"{counted(group.queue_depth, 'record')} queued, {verdict}"


def _findings(report: ScanReport) -> Iterator[tuple[str, str, str]]:
    yield from (("GAP", "bold red", f"in the topic {_describe(gap)}") for gap in report.gaps)
    yield from (("DOUBT", "yellow", doubt) for doubt in report.doubts)
    for group in report.groups:
        for gap in group.gaps:
            yield "GAP", "bold red", f"for {group.group}: {gap.summary} {gap.repair}"
        for doubt in group.doubts:
            if doubt not in report.doubts:
                yield "DOUBT", "yellow", f"for {group.group}: {doubt}"
    yield from (("NOTE", "bold", note) for note in report.notes)


def _describe(gap: TopicGap) -> str:
    text = f"({gap.cause}): revisions {revision_range(gap.after, gap.through)}"
    text += f" of origin {gap.origin}."
    if gap.revealed_by:
        text += f" Revealed by revision {gap.revealed_by.revision} at {_position(gap.revealed_by)}."
    if gap.resent_at:
        text += f" Sent again from {_position(gap.resent_at)}."
    return text


def _position(place: LocationView) -> str:
    return f"offset {place.offset} of partition {place.partition}"
