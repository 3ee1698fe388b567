"""The report as Markdown that reads well in a terminal too. Users' text passes through `_code`."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from exporter.cli_support.output import printable
from exporter.core.control.stops import Enforcement
from exporter.features.incidents.views import (
    Incident,
    IncidentGap,
    IncidentStop,
    Outcome,
    Report,
    TimelineEvent,
)
from exporter.model.gaps import Cause
from exporter.status.views import LostView
from exporter.status.wording import counted, listed, moment, revision_range, span

MAX_LISTED = 20
MAX_COLUMN_WIDTH = 60  # One long reason must not pad every row.

_CAUSES = {
    Cause.MISSING: "never reached the topic",
    Cause.DELETED: "deleted from the topic before they were committed",
    Cause.RESET: "lost when the topic or cluster was recreated",
    Cause.SKIPPED: "behind the group's offset, but not in the checkpoint",
    Cause.INCONSISTENT: "did not follow from what was sent before",
    Cause.CONFLICT: "sent again with other data",
}
# Any other action is shown by its own name.
_EVENTS = {
    "stop": "told to stop",
    "resume": "resumed",
    "ack": "loss accepted",
    "recover": "moved to the copies",
    "repair": "repair started",
    "repair repaired": "repair finished",
    "repair copied": "copied to another topic",
    "replay": "copies written",
    "resend": "asked to resend",
}
# What no dialect of Markdown makes into markup, a link, a mention or an emoji.
_PLAIN = re.compile(
    r"(?!.*www\.)(?:[^\W_]|[ ,.;()'-]|:(?= )|(?<=\d):(?=\d)|(?<=[^\W_])_(?=[^\W_]))*", re.I
)


def render(report: Report) -> str:
    scope = [("stream", report.stream), ("receiver", report.receiver)]
    narrowed = "".join(f", {kind} {_code(name)}" for kind, name in scope if name is not None)
    blocks = [
        "# Incident report",
        f"From {moment(report.since)} to {moment(report.until)}{narrowed}. All times are UTC.",
        _totals(report),
        *(f"**Warning:** {_text(warning)}" for warning in report.warnings),
    ]
    if report.incidents:
        titles = ("No.", "Seen", "Stream", "Receivers", "Cause", "Outcome", "Lasted")
        blocks.append(_table(titles, (_summary(*each) for each in enumerate(report.incidents, 1))))
    for number, incident in enumerate(report.incidents, 1):
        blocks += _incident(number, incident)
    if report.other_actions:
        rows = ([_time(e.at), _code(e.stream), *_event(e)] for e in report.other_actions)
        titles_of_actions = ("Time", "Stream", "Receiver", "What", "Who", "Detail")
        blocks += ["## Actions outside incidents", _table(titles_of_actions, rows)]
    return "\n\n".join(blocks)


def _totals(report: Report) -> str:
    if not report.incidents:
        return "No incidents."
    counts = Counter(each.outcome for each in report.incidents)
    outcomes = ", ".join(f"{counts[each]:,} {each}" for each in Outcome if counts[each])
    return f"**{counted(len(report.incidents), 'incident')}:** {outcomes}."


def _summary(number: int, incident: Incident) -> list[str]:
    return [
        str(number),
        _time(incident.seen_at),
        _code(incident.stream),
        _names(incident.receivers, limit=4),
        ", ".join(dict.fromkeys(gap.cause for gap in incident.gaps)),
        _outcome(incident),
        _lasted(incident.seconds, incident.ended_at),
    ]


def _outcome(incident: Incident) -> str:
    others = {gap.outcome for gap in incident.gaps} - {incident.outcome}
    text = ", partly ".join([incident.outcome, *(each for each in Outcome if each in others)])
    if incident.outcome is Outcome.OPEN:
        return f"**{text}**"
    return text if incident.ended_at else f"{text}, **not resumed**"


def _incident(number: int, incident: Incident) -> Iterator[str]:
    yield f"## {number}. {_code(incident.stream)}, {_time(incident.seen_at)}: {_outcome(incident)}"
    topic = f" on the topic {_code(incident.topic)}" if incident.topic else ""
    end = f"ended at {_time(incident.ended_at)}, after" if incident.ended_at else "has lasted"
    lasted = _duration(incident.seconds)
    yield f"It was seen{topic} at {_time(incident.seen_at)}, and {end} {lasted}."
    yield "### What was lost"
    receivers = defaultdict(list)
    for gap in incident.gaps:
        receivers[tuple(_loss(gap))].append(gap.receiver)
    yield "\n".join(
        "\n  - ".join([f"- {what}", f"Receivers: {_names(names)}", *details])
        for (what, *details), names in receivers.items()
    )
    yield "### Receivers"
    titles = ("Receiver", "Gaps", "Read past an open gap", "Stop")
    yield _table(titles, (_receiver(name, incident) for name in incident.receivers))
    yield "### Timeline"
    rows = ([_time(each.at), *_event(each)] for each in incident.timeline)
    yield _table(("Time", "Receiver", "What", "Who", "Detail"), rows)


def _loss(gap: IncidentGap) -> Iterator[str]:
    """A headline, and then its details."""
    if gap.origin is not None:
        what = f"Revisions {revision_range(gap.after, gap.through)} of origin {_code(gap.origin)}"
    elif gap.cause is Cause.MISSING:
        what = "Rows"
    else:
        is_exact = gap.lost is not None and not gap.lost.unread
        what = f"{'' if is_exact else 'Up to '}{counted(gap.records or 0, 'record')}"
    yield f"{what}: {_CAUSES[gap.cause]} (`{gap.cause}`)"
    if gap.missing:
        yield f"{len(gap.missing):,} known to be missing: {listed(gap.missing, MAX_LISTED)}"
    if at := gap.revealed_by:
        place = f"offset {at.offset} of partition {at.partition}"
        yield f"Revealed by revision {at.revision}, at {place}"
    if gap.lost:
        yield from _contents(gap.lost)


def _contents(lost: LostView) -> Iterator[str]:
    if ranges := [f"{span(r.first, r.last)} of partition {r.partition}" for r in lost.offsets]:
        unread = f". The sidecar had not read {lost.unread:,} of them" if lost.unread else ""
        yield f"Offsets: {listed(ranges, MAX_LISTED)}{unread}"
    if tables := [f"{_code(name)} ({counted(n, 'row')})" for name, n in lost.tables.items()]:
        yield f"Tables: {listed(tables, MAX_LISTED)}"
    if lost.transactions:
        yield f"Transactions: {_names(lost.transactions)}"
    if lost.first_source_at and lost.last_source_at:
        yield f"Source time: {span(_time(lost.first_source_at), _time(lost.last_source_at))}"
    if lost.first_position and lost.last_position:
        yield f"Source position: {span(_code(lost.first_position), _code(lost.last_position))}"


def _receiver(name: str, incident: Incident) -> list[str]:
    gaps = [gap for gap in incident.gaps if gap.receiver == name]
    ends = []
    for outcome in Outcome:
        if own := [gap.seconds for gap in gaps if gap.outcome is outcome]:
            word = "for" if outcome is Outcome.OPEN else "after"
            ends.append(f"{len(own):,} {outcome} {word} {_duration(max(own))}")
    passed = {gap.passed for gap in gaps if gap.outcome is not Outcome.WITHDRAWN}
    read_past = "**yes**" if True in passed else "not known" if None in passed else "no"
    stops = [_stop(stop) for stop in incident.stops if stop.receiver == name]
    return [_code(name), ", ".join(ends), read_past, "; ".join(stops) or "none"]


def _stop(stop: IncidentStop) -> str:
    text = f"at {_time(stop.at)}, for {_lasted(stop.seconds, stop.resumed_at)}"
    if stop.enforcement is Enforcement.OVERRUN:
        return f"{text} (it went on committing)"
    return f"{text} ({stop.enforcement})" if stop.enforcement else text


def _event(event: TimelineEvent) -> list[str]:
    receiver = "" if event.receiver is None else _code(event.receiver)
    what = _EVENTS.get(event.event, event.event)
    return [receiver, _text(what), _text(event.who or ""), _text(event.detail)]


def _time(wall_time: float) -> str:
    return moment(wall_time).removesuffix(" UTC")


def _lasted(seconds: float, ended_at: float | None) -> str:
    return _duration(seconds) + ("" if ended_at else " so far")


def _duration(seconds: float) -> str:
    """In two units, since a post-mortem quotes it."""
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        return f"{days}d {hours}h"
    if hours:
        return f"{hours}h {minutes}m"
    return f"{minutes}m {rest}s" if minutes else f"{rest}s" if rest else "under 1s"


def _names(names: list[str], limit: int = MAX_LISTED) -> str:
    return listed([_code(name) for name in dict.fromkeys(names)], limit)


def _text(text: str) -> str:
    return text if _PLAIN.fullmatch(text) else _code(text)


def _code(text: str) -> str:
    """A code span. Backslashes would not keep a renderer from making links and mentions."""
    text = printable(text) or " "
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"{fence}{text}{fence}"


def _table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    cells = [[cell.replace("|", r"\|") for cell in row] for row in (titles, *rows)]
    widths = [min(MAX_COLUMN_WIDTH, max(map(len, column))) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)
