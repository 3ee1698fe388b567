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
from exporter.cli_support.options import (
    StreamFlags,
    json_option,
    kafka_only,
    stop_signal,
    stream_options,
)
from exporter.cli_support.output import (
    CANNOT_TELL,
    GOOD,
    WRONG,
    CannotTell,
    console,
    exiting_on_bad_config,
    print_json,
)
from exporter.config import Config
from exporter.ledger.picture.views import PlaceView
from exporter.ledger.picture.wording import counted, revision_range
from exporter.scan.reading import Scanned, Unfinished, read_topics
from exporter.scan.result import Audit, Break, Group, Outcome, summarize

_VERDICTS = {
    Outcome.WHOLE: Text("WHOLE: no gap found.", "green"),
    Outcome.BROKEN: Text("BROKEN: the stream has gaps or unreadable records.", "bold red"),
    Outcome.UNKNOWN: Text("UNKNOWN: no gap found, but one cannot be ruled out.", "yellow"),
}


@click.command()
@stream_options
@json_option
def scan(flags: StreamFlags, as_json: bool) -> None:
    """Audit a whole topic once: its gaps, duplicates and versions, and what each group would miss.

    It joins no group and commits nothing. Exits 1 on a gap or an unreadable record, and 2 where
    it cannot tell.

    \b
    Example:
      tlsync scan --bootstrap kafka:9092 --topic DATA_CHANGE --group kb-consumer-group-1
    """
    logs.configure("error")
    with exiting_on_bad_config():
        topics = _read(kafka_only(flags.load()))
    audits = [summarize(each, groups_are_named=bool(flags.file or flags.groups)) for each in topics]
    if as_json:
        print_json({"streams": audits})
    else:
        for index, audit in enumerate(audits):
            click.echo(nl=index > 0)
            _print(audit)
    outcomes = {audit.outcome for audit in audits}
    if Outcome.BROKEN in outcomes:
        raise SystemExit(WRONG)
    raise SystemExit(CANNOT_TELL if Outcome.UNKNOWN in outcomes else GOOD)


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
            return read_topics(config, show, stop_signal())
    except Unfinished as error:
        raise CannotTell(str(error)) from None


def _print(audit: Audit) -> None:
    screen = console()
    facts = Table.grid(padding=(0, 2))
    facts.add_column(style="bold")
    facts.add_column(overflow="fold")
    for title, text in _facts(audit):
        facts.add_row(title, Text(text))
    screen.print(facts)
    for label, colour, text in _findings(audit):
        screen.print(Text.assemble("\n", (label, colour), f" {text}"), soft_wrap=True)
    screen.print(Text.assemble("\n", _VERDICTS[audit.outcome]), soft_wrap=True)


def _facts(audit: Audit) -> Iterator[tuple[str, str]]:
    yield "Topic", f"{audit.topic}, {counted(len(audit.partitions), 'partition')}"
    yield "Changesets", f"{audit.changesets:,} in {decimal(audit.bytes)}"
    if audit.origins:
        linked = "version 2" if audit.format == "tlsync" else "linked"
        yield "Versions", f"{audit.linked:,} {linked}, {audit.legacy:,} legacy"
        yield (
            "Origins",
            "\n".join(f"{o.origin}, up to revision {o.received}" for o in audit.origins),
        )
        yield "Gaps", f"{len(audit.gaps):,}"
        yield "Duplicates", f"{audit.duplicates:,}"
        yield "Conflicts", f"{audit.conflicts:,}"
    unreadable = ", ".join(f"{count:,} {reason}" for reason, count in audit.unreadable.items())
    if last := audit.last_unreadable:
        unreadable += f"; the last at offset {last.offset} of partition {last.partition}"
    yield "Unreadable", unreadable or "0"
    for group in audit.groups:
        yield "Group", f"{group.group}: {_standing(group)}"


def _standing(group: Group) -> str:
    if group.gaps:
        verdict = counted(len(group.gaps), "gap")
    else:
        verdict = "cannot tell what it would miss" if group.doubts else "would miss nothing"
    if group.queue_depth is None or not group.committed_offsets:
        return verdict
    return f"{counted(group.queue_depth, 'record')} queued, {verdict}"


def _findings(audit: Audit) -> Iterator[tuple[str, str, str]]:
    yield from (("GAP", "bold red", f"in the topic {_describe(gap)}") for gap in audit.gaps)
    yield from (("DOUBT", "yellow", doubt) for doubt in audit.doubts)
    for group in audit.groups:
        for gap in group.gaps:
            yield "GAP", "bold red", f"for {group.group}: {gap.summary} {gap.repair}"
        yield from (("DOUBT", "yellow", f"for {group.group}: {doubt}") for doubt in group.doubts)
    yield from (("NOTE", "bold", note) for note in audit.notes)


def _describe(gap: Break) -> str:
    text = f"({gap.cause}): revisions {revision_range(gap.after, gap.through)}"
    text += f" of origin {gap.origin}."
    if gap.revealed_by:
        text += f" Revealed by revision {gap.revealed_by.revision} at {_place(gap.revealed_by)}."
    if gap.resent_at:
        text += f" Sent again from {_place(gap.resent_at)}."
    return text


def _place(place: PlaceView) -> str:
    return f"offset {place.offset} of partition {place.partition}"
