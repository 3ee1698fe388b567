"""Writes a log line for each change between two statuses that a person would want to know."""

import structlog

from exporter.status.views import ReceiverView, State, Status, StreamView
from exporter.status.wording import unreadable_groups

log = structlog.get_logger()


def log_changes(before: Status, after: Status) -> None:
    if after.storage_problem != before.storage_problem:
        log_storage(after)
    if after.discoveries != before.discoveries:
        for detail in {*unreadable_groups(after.discoveries)} - {*before.warnings}:
            log.warning("groups cannot be read", detail=detail)
    _log_dropped(before, after)
    known = {stream.name: stream for stream in before.streams}
    for stream in after.streams:
        old = known.get(stream.name)
        if old is not None and old is not stream:
            _log_stream(old, stream)
            receivers = {receiver.name: receiver for receiver in old.receivers}
            for receiver in stream.receivers:
                _log_receiver(stream.name, receivers.get(receiver.name, receiver), receiver)


def log_storage(status: Status) -> None:
    if status.storage_problem:
        log.error("state cannot be saved", detail=status.storage_problem)
    else:
        log.info("state is being saved")


def _log_dropped(before: Status, after: Status) -> None:
    streams = {stream.name: stream for stream in after.streams}
    for old in before.streams:
        if (new := streams.get(old.name)) is old:
            continue
        kept = {receiver.name for receiver in new.receivers} if new else set()
        for name in (receiver.name for receiver in old.receivers if receiver.name not in kept):
            log.info("receiver dropped", stream=old.name, receiver=name)
        if new is None:
            log.info("stream dropped", stream=old.name)


def _log_stream(old: StreamView, new: StreamView) -> None:
    about = log.bind(stream=new.name)
    if new.up and not old.up:
        about.info("source up", topic=new.topic)
    elif new.problem and (not old.problem or old.problem.incurable != new.problem.incurable):
        write = about.error if new.problem.incurable else about.warning
        write("source down", detail=new.problem.message)
    invalid, earlier = new.last_invalid, old.last_invalid
    # At most one line in 10 s, or a topic in another format would flood the log.
    if invalid and invalid != earlier and (not earlier or invalid.at // 10 != earlier.at // 10):
        place = {"partition": invalid.partition, "offset": invalid.offset}
        about.warning("unreadable record", reason=invalid.reason, **place)
    if new.blind_spots_total > old.blind_spots_total and new.blind_spots:
        latest = max(new.blind_spots, key=lambda spot: spot.since)
        about.warning("blind spot", receiver=latest.receiver, detail=latest.summary)
    for act in new.acts if new.acts != old.acts else ():
        if act not in old.acts:
            about.warning(act.action, receiver=act.receiver, who=act.who, reason=act.reason)


def _log_receiver(stream: str, old: ReceiverView, new: ReceiverView) -> None:
    about = log.bind(stream=stream, receiver=new.name)
    known, ended = {gap.id for gap in old.gaps}, {gap.id for gap in old.ended_gaps}
    for gap in (*new.gaps, *new.ended_gaps):
        if gap.id not in known and gap.id not in ended:
            about.error(
                "gap",
                gap=gap.id,
                origin=gap.origin,
                cause=gap.cause,
                after=gap.after,
                through=gap.through,
                detail=f"{gap.summary} {gap.repair}".strip(),
            )
        if gap.ended_at is not None and gap.id not in ended:
            about.info("gap ended", gap=gap.id, state=gap.state)
    for name, brake in new.brakes.items():
        before = old.brakes.get(name)
        if brake.error and (before is None or before.error != brake.error):
            about.error("brake failed", brake=name, detail=brake.error)
        elif brake.done_at and not (before and before.done_at):
            about.info("brake on", brake=name)
    for name in old.brakes.keys() - new.brakes.keys():
        about.info("brake off", brake=name)
    for name, why in new.unready_brakes.items() - old.unready_brakes.items():
        about.warning("brake would fail", brake=name, detail=why)
    if new.state != old.state and new.state is not State.GAP:
        write = about.info if new.state in (State.OK, State.WAITING) else about.warning
        write("receiver state", state=new.state, detail=new.detail)
