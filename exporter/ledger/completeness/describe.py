"""Takes the picture of a receiver's completeness, and says what holds it back."""

from shlex import join

from exporter.ledger.completeness.views import Completeness
from exporter.ledger.completeness.watermark import Watermark
from exporter.ledger.judging.receiver import Receiver
from exporter.ledger.picture import wording
from exporter.ledger.stream import StreamLedger

_CAUSES = {
    "queued": "{receiver} has yet to commit what waits in {lane}.",
    "unconfirmed": "{receiver} is not yet known to have the latest changesets of {lane}.",
    "latecomer": "{receiver} has yet to commit a change in {lane} that came far out of order.",
    "unread": "The sidecar has yet to read the latest records of {lane}.",
    "idle": "Nothing later has come from {lane}. It needs a later change, a heartbeat that"
    " carries source time, or the setting watermark.idle_after.",
    "timeless": "No source time is known for {lane}. It needs a change or a heartbeat that"
    " carries one, or the setting watermark.idle_after.",
    "assumed": "Nothing has come from {lane} lately, so it is taken to be complete but for the"
    " last {idle_after}.",
    "future": "The latest source time of {lane} lies in the future. Check the source's clock, and"
    " the zone that is set for its format.",
    "sources": "The topic mixes several source databases, whose times cannot be told apart. Give"
    " each a topic of its own.",
}


def completeness(ledger: StreamLedger, name: str, trouble: str | None) -> Completeness:
    """`trouble` is why the stream cannot be read, if it cannot."""
    receiver, state = ledger.receivers[name], ledger.state.completeness
    watermark, gaps = state.watermarks[name], receiver.state.gaps.open
    unknown = _why_unknown(ledger, receiver, trouble)
    is_timed = (watermark.through_ms or 0) > 0  # A time before 1970 may fit into no calendar.
    through_ms = watermark.through_ms if is_timed and not unknown else None
    if gaps:
        repair = join(["tlsync", "recover", ledger.settings.name, name])
        held_by = f"Gap {gaps[0].id} is open. `{repair}` shows the repair."
    else:
        held_by = unknown or _why_held(receiver, watermark)
    return Completeness(
        watermark=through_ms / 1000 if through_ms else None,
        held_by=held_by,
        is_assumed=watermark.is_assumed and through_ms is not None,
        is_measurable=ledger.settings.format != "raw",
        has_gap=bool(gaps),
        full_load=state.loads[name].view(ledger.settings.completeness.loads.get(name)),
    )


def _why_unknown(ledger: StreamLedger, receiver: Receiver, trouble: str | None) -> str | None:
    state = receiver.state
    if ledger.settings.format == "raw":
        return "The stream's format is raw, so no source time is read. Set its format."
    if trouble:
        return trouble
    if leaderless := ledger.leaderless:
        return f"Partition {leaderless[0]} has no leader."
    if state.group_problem:
        return f"The group's commits cannot be read: {state.group_problem}"
    if receiver.settings.has_checkpoint and state.checkpoint_problem:
        return f"The receiver's checkpoint cannot be read: {state.checkpoint_problem}"
    if not ledger.is_current(receiver):
        return "The sidecar is finding its place in the topic."
    return None


def _why_held(receiver: Receiver, watermark: Watermark) -> str:
    name, least = receiver.settings.name, watermark.least
    if spots := watermark.doubts.holding:
        vouch = join(["tlsync", "vouch", receiver.stream.name, name])
        return f"{wording.blind_spot_summary(spots[0])} If nothing is missing, say so: `{vouch}`."
    if watermark.is_frozen or least is None:
        return "The sidecar has yet to read all of the topic, and to check it for gaps."
    lane = f"partition {least.partition}"
    return _CAUSES[least.cause].format(
        receiver=name,
        lane=lane if least.origin is None else f"origin {least.origin} on {lane}",
        idle_after=wording.duration(receiver.stream.completeness.idle_after or 0),
    )
