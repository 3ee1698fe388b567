"""Gaps, blind spots and audit entries in the words of someone who must act on them."""

import shlex
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from exporter.core.control.stops import AuditEntry
from exporter.model.clock import Instant
from exporter.model.gaps import BlindSpot, Cause, GapState
from exporter.status.views import DiscoveryView, GapView, LostView
from tlsync import NOTHING, Reason
from tlsync.origins import is_of_sender

MAX_NAMED_GROUPS = 10

_WHAT_HAPPENED = {
    Cause.MISSING: "never reached the topic",
    Cause.DELETED: "were deleted from the topic before they were committed",
    Cause.RESET: "were lost when the topic or cluster was recreated",
    Cause.SKIPPED: "lie behind the group's offset, but the checkpoint lacks them",
    Cause.INCONSISTENT: "do not follow from what was sent before",
    Cause.CONFLICT: "were sent again with other data, which the receiver skips as duplicates",
}

_WHERE_IT_STANDS = {
    GapState.AHEAD: "The receiver has not come to it yet.",
    GapState.REACHED: "The receiver has come to it.",
    GapState.PASSED: "The receiver went on without them, so its copy is wrong.",
    GapState.REPAIRED: "They have arrived again.",
    GapState.WITHDRAWN: "The receiver had them after all.",
    GapState.ACKNOWLEDGED: "The loss was acknowledged.",
}

_WHY_BLIND = {
    "baseline": "what came before the oldest record is not known",
    "unseen": "the sidecar did not see some records",
    "unreadable": "a link may point at a record that cannot be read",
    "compacted": "compaction may remove changesets that are still queued",
    "reset": "the topic or cluster was recreated",
    "truncated": "the log was truncated",
    "beyond_end": "its commit lay beyond the end of the log",
    "uncommitted": "records were deleted, and the group has never committed",
    "before_start": "it may have begun at the end, after records that are gone or do not link",
    "disordered": "one partition was read too far ahead of the others to check the links",
    "restarted": "a chain began again, and its new changesets cannot be told from copies",
    "reused": "revisions were used again, and it may have applied their first use",
    "unsent": "the sender says that it has sent more than the sidecar has seen",
    "copies": "copies were lost that it may have begun to apply, and would leave it old values",
    "uncounted": "a transaction lacks rows that may be among records which the sidecar missed",
    "new_snapshot": "a new snapshot began, as when a connector loses its offsets and skips deletes",
    "out_of_range": "it had no offset on a partition, and may have gone on from its end",
    "raced": "records were committed and deleted between two polls, in an unknown order",
}


def duration(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f}{unit}"
    return f"{max(seconds, 0):.0f}s"


def moment(wall_time: float) -> str:
    return f"{datetime.fromtimestamp(wall_time, UTC):%Y-%m-%d %H:%M:%S} UTC"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: list[str], limit: int = 10) -> str:
    if len(names) > limit:
        names = [*names[: limit - 1], f"{len(names) - limit + 1} more"]
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def command(verb: str, names: Sequence[str], *options: str) -> str:
    """A `tlsync` command that can be pasted into a shell, whatever the names hold."""
    is_like_option = any(name.startswith("-") for name in names)
    words = [*options, "--", *names] if is_like_option else [*names, *options]
    return shlex.join(["tlsync", verb, *words])


def recovery_hint(stream: str, receiver: str) -> str:
    return f"For the steps, run: {command('recover', (stream, receiver))}"


def revision_range(after: int | str | None, through: int | str | None) -> str:
    return (
        f"through {through}" if str(after) == str(NOTHING) else f"after {after} through {through}"
    )


def restore_point(after: int | str | None) -> str:
    return (
        "before the first revision"
        if str(after) == str(NOTHING)
        else f"revision {after} or earlier"
    )


def gap_ids(ids: Sequence[str]) -> str:
    return ", ".join(ids[:10]) + (" and more" if ids[10:] else "")


def unreadable_advice(reason: str) -> str:
    if reason == Reason.UNKNOWN_SCHEMA:
        return (
            "The Schema Registry has no usable schema with its id. Check that schema_registry.url"
            " names the registry that its producer uses."
        )
    return "Find its producer, or correct the stream's format."


def gap_summary(gap: GapView, is_chained: bool = True) -> str:
    lost, records = gap.lost, counted(gap.records or 0, "record")
    if gap.origin is not None:
        what = f"the revisions {revision_range(gap.after, gap.through)} of origin {gap.origin}"
    elif is_chained or lost is None:
        what = f"up to {records}, whose revisions are not known,"
    elif lost.transactions:
        names = lost.transactions
        what = f"{_rows(lost)} in transaction{'s' if names[1:] else ''} {listed(names, 5)}"
    else:
        what = f"up to {records}" if lost.unread else records
    text = f"Gap ({gap.cause}): {what} {_WHAT_HAPPENED[gap.cause]}"
    if location := gap.revealed_by:
        link = "" if location.previous is None else f", whose previous is {location.previous},"
        text += (
            f"; revision {location.revision}{link} revealed it"
            f" at offset {location.offset} of partition {location.partition}"
        )
    text += f". {_WHERE_IT_STANDS[gap.state]}"
    if lost:
        text += lost_summary(lost)
    if gap.commit_seen_at is not None and gap.ended_at is None:
        age = duration(gap.opened_at - gap.commit_seen_at)
        text += f" This goes by its last commit seen, {age} before the gap opened."
    return text


def lost_summary(lost: LostView) -> str:
    """Its sentences each begin with a space."""
    text = ""
    if ranges := [f"{span(r.first, r.last)} of partition {r.partition}" for r in lost.offsets]:
        text += f" Offsets: {listed(ranges, 5)}."
        text += f" They held {_rows(lost)}." if lost.tables else ""
    if lost.first_source_at and lost.last_source_at:
        text += f" Source time: {span(moment(lost.first_source_at), moment(lost.last_source_at))}."
    if lost.first_position and lost.last_position:
        text += f" Source position: {span(lost.first_position, lost.last_position)}."
    if lost.unread and (lost.tables or lost.first_source_at):
        text += f" The sidecar had not read {lost.unread:,} of those offsets."
    return text


def _rows(lost: LostView) -> str:
    return listed([f"{counted(rows, 'row')} of {name}" for name, rows in lost.tables.items()], 5)


def span(first: object, last: object) -> str:
    return f"{first}" if first == last else f"{first} to {last}"


def gap_repair(gap: GapView, skips_copies: bool, is_idempotent: bool) -> str:
    if gap.ended_at is not None:
        return ""
    if gap.origin is None:
        return "Load the lost data into the receiver again, then acknowledge the gap."
    since = "its first revision" if gap.after == str(NOTHING) else f"revision {gap.after}"
    if skips_copies and is_idempotent:
        return (
            "It is idempotent and takes the new data, but keeps what the origin has lost since"
            f" {since}. Load its data again, then acknowledge the gap."
        )
    if skips_copies:
        return (
            "Sending again cannot fix this, as the copies would be skipped. Restore the receiver"
            f" to {restore_point(gap.after)}, or acknowledge the loss."
        )
    if is_of_sender(gap.origin) and gap.cause is not Cause.SKIPPED and not gap.resent_at:
        return (
            "Its sender keeps no records. Unless a vault holds them, load the lost data into the"
            " receiver again, then acknowledge the gap."
        )
    if gap.state is GapState.PASSED:
        what = "everything" if gap.after == str(NOTHING) else f"all after revision {gap.after}"
        return (
            f"It is idempotent: have the sender send again {what}."
            " The gap ends once it has committed those copies."
        )
    if gap.resent_at and gap.blocked_by:
        return (
            f"They have been sent again from offset {gap.resent_at.offset}, but revision"
            f" {gap.blocked_by.revision} at offset {gap.blocked_by.offset} stands in the way."
            " The plan says whether the copies are complete and unbroken."
        )
    if gap.cause is Cause.SKIPPED:
        return "Move the group's offset back to them, or have the sender send them again."
    return "Have the sender send them again, with nothing newer before them."


def blind_spot_summary(spot: BlindSpot) -> str:
    text = f"Blind spot: {_WHY_BLIND[spot.reason]}"
    if spot.origin is not None:
        revisions = revision_range(str(spot.after), spot.through)
        return f"{text}, so it may lack the revisions {revisions} of origin {spot.origin}."
    return f"{text}, so it may lack changesets."


def audit_reason(entry: AuditEntry, now: Instant) -> str:
    """What the action concerned, followed by the reason that was given."""
    if entry.gap_ids:
        detail = f"{'forced past ' if entry.action == 'resume' else ''}gap {gap_ids(entry.gap_ids)}"
    elif (seconds := entry.hold_seconds) is not None:
        detail = f"until {moment(now.to_wall(entry.at + seconds))}" if seconds else "ended"
    else:
        detail = ", ".join(f"partition {p} to offset {offset}" for p, offset in entry.moves)
    return ": ".join(filter(None, (detail, entry.reason))) or "no reason given"


def unreadable_groups(discoveries: Iterable[DiscoveryView]) -> list[str]:
    """A warning that names them, if there are any."""
    names = sorted({name for each in discoveries for name in each.unreadable_groups})
    if not names:
        return []
    more = f" and {len(names) - MAX_NAMED_GROUPS:,} more" if names[MAX_NAMED_GROUPS:] else ""
    return [
        f"Not watched: {', '.join(names[:MAX_NAMED_GROUPS])}{more}. The sidecar's Kafka client"
        " cannot read a share group, nor a Streams group until it commits. Put share groups under"
        " exclude_groups."
    ]
