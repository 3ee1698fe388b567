"""Audits an offset that was moved with another tool, such as kafka-consumer-groups.sh.

Kafka does not say who made a commit. It is taken for a person's if the table in
progress/evidence.py says so, or if it is exactly the planned move of a stopped receiver that could
not have come there by itself. A job that joins, commits and leaves between two polls looks like a
person too, so a move forward counts only during a gap or a stop. The judge never reads the entries.
"""

from exporter.core.control.control import Control
from exporter.core.control.stops import AuditEntry, Enforcement
from exporter.core.gaps.moves import planned_offsets
from exporter.core.progress.evidence import committer
from exporter.core.progress.receiver import Committer, Receiver
from exporter.model.commands import EXTERNAL_MOVE
from exporter.model.events import OffsetPoll
from exporter.model.settings import KAFKA, REPORTED_FOR

WHO = "someone outside tlsync"


def record_external_move(
    control: Control, receiver: Receiver, poll: OffsetPoll, partitions: set[int]
) -> bool:
    """Call it before the poll's commits are recorded. Returns whether there was such a move."""
    name, progress = receiver.settings.name, receiver.progress
    group, stops = poll.groups[name], control.stops[name]
    is_in_incident = bool(receiver.open_gaps or stops.active)
    moves = {
        (partition, offset)
        for partition, offset in group.commits.items()
        if offset != progress.commits.get(partition)
        if is_in_incident or offset < progress.commits.get(partition, 0)
        if partition in partitions and poll.partitions.get(partition)
        if offset <= receiver.topic.logs[partition].high_watermark
    }
    if not moves or receiver.stream.source != KAFKA:
        return False
    if committer(receiver, group.members, poll.began) is not Committer.PERSON:
        is_held = receiver.checks_every_link or stops.enforcement is Enforcement.ENFORCED
        if not (stops.active and is_held):
            return False
        moves &= planned_offsets(receiver).items()
    moves -= _announced(control, receiver, poll.ended)
    if moves:
        entry = AuditEntry(EXTERNAL_MOVE, WHO, poll.ended, "", name, moves=tuple(sorted(moves)))
        control.record(entry)
    return bool(moves)


def _announced(control: Control, receiver: Receiver, now: float) -> set[tuple[int, int]]:
    """The audit log counts too: a member's last commit clears `announced_moves` before the move."""
    announced, name = set(receiver.progress.announced_moves.items()), receiver.settings.name
    own = [entry for entry in control.audit_log if entry.moves and entry.receiver == name]
    if own and own[-1].action != EXTERNAL_MOVE and now - own[-1].at < REPORTED_FOR:
        announced.update(own[-1].moves)
    return announced
