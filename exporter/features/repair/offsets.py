"""Brings a group to its copies, by moving its offsets or by deleting the records before them."""

from exporter.core.control.stops import Enforcement
from exporter.core.snapshot import LedgerSnapshot, ReceiverSnapshot
from exporter.features.repair import groups
from exporter.features.repair.obstacles import explain_obstacle
from exporter.features.repair.progress import RepairProgress
from exporter.features.repair.resources import RepairResources
from exporter.features.repair.writer import TopicWriter
from exporter.model.commands import AnnounceMoves, Move, MovePlan
from exporter.status.out_of_range import offsets_to_restore
from exporter.status.wording import listed

LEAVE_WITHIN = 60.0  # Seconds after a brake, in which a killed member's session times out.


def moves_due(progress: RepairProgress, receiver: ReceiverSnapshot, plan: MovePlan) -> list[Move]:
    # The ledger's own moves go to the lowest offset that will do, which may be a broken run's.
    needs_each_once = receiver.settings.name in progress.run.needs_each_once
    if plan.moves and not needs_each_once and not (plan.has_copies and receiver.members):
        return plan.moves
    moves, copies = [], progress.run.first_copies
    for partition in sorted(copies.keys() & receiver.cursor.keys()):
        cursor, commit = receiver.cursor[partition], receiver.commits.get(partition)
        # With no commit, or one from before a truncation, it might begin beyond the copies. One
        # that checks order would then halt, so it need not leave its group for this.
        is_unplaced = commit is None or (receiver.is_commit_truncated and commit > cursor)
        if needs_each_once and cursor < copies[partition]:
            moves.append(Move(partition, commit, copies[partition]))
        elif is_unplaced and not (receiver.checks_every_link and receiver.members):
            moves.append(Move(partition, commit, cursor))
    if not receiver.members or is_being_stopped(progress, receiver):
        # Members that stay, such as a paused connector's, cannot be moved. /health warns of that.
        moved, offsets = {m.partition for m in moves}, offsets_to_restore(progress.ledger, receiver)
        moves += [Move(p, receiver.commits.get(p), offsets[p]) for p in offsets if p not in moved]
    return moves


def try_moves(
    progress: RepairProgress,
    resources: RepairResources,
    receiver: ReceiverSnapshot,
    plan: MovePlan,
    moves: list[Move],
) -> bool:
    """Returns whether they were made. If not, its step says what is awaited."""
    name, group = receiver.settings.name, receiver.settings.group
    title = f"Move {name} to the copies"
    where = listed([f"offset {move.to_offset} of partition {move.partition}" for move in moves])
    is_leaving, why_not = is_being_stopped(progress, receiver), ""
    may_delete = progress.request.delete_records and moves == plan.moves and receiver.members
    with resources.writer(progress.ledger.settings.topic) as writer:
        progress.require_permission()
        if not receiver.members and has_halted(progress, receiver):
            reason = "by moving the offset"
            progress.client.execute(AnnounceMoves(name, moves, progress.request.who, reason))
            progress.require_lease()
            if writer.move(group, moves):
                progress.finish(title, f"Its group {group} is at {where}.", has_written=True)
                return True
        elif may_delete and not (why_not := _why_not_delete(progress, writer, plan)):
            reason = "by deleting records"
            progress.client.execute(AnnounceMoves(name, moves, progress.request.who, reason))
            progress.require_lease()
            writer.delete_records(moves)
            progress.finish(title, f"The records before {where} are deleted.", has_written=True)
            return True
    detail = f"Kafka moves only an empty group. Waiting for the members of {group} to leave."
    if not is_leaving:
        can_delete = moves == plan.moves and not progress.request.delete_records
        detail += " End the receiver's process, and start it again after this step."
        detail += " Or allow the deletion of the records before the copies." if can_delete else ""
    progress.begin(title, f"{detail} {why_not}".strip(), needs_person=not is_leaving)
    return False


def has_halted(progress: RepairProgress, receiver: ReceiverSnapshot) -> bool:
    """One that assigns its partitions has no members, so only its brake or its guard can tell."""
    if receiver.stops.enforcement is Enforcement.ENFORCED:
        return True
    is_gone = receiver.has_subscribed and receiver.members == 0
    return is_gone or not (receiver.members or is_being_stopped(progress, receiver))


def is_being_stopped(progress: RepairProgress, receiver: ReceiverSnapshot) -> bool:
    """Whether a brake or a guard may yet make it leave its group, with no help from a person."""
    stop = receiver.stops.active
    has_means = receiver.settings.brakes or receiver.reports.is_guarded
    return bool(stop and has_means and progress.client.now() - stop.at < LEAVE_WITHIN)


def _why_not_delete(progress: RepairProgress, writer: TopicWriter, plan: MovePlan) -> str:
    engine, stopping = progress.client.engine, progress.client.stopping
    ledgers = groups.on_same_topic(progress.ledger, engine.snapshot.ledgers)
    others = groups.deletion_obstacles(
        ledgers, plan.moves, lambda name, check: engine.execute(name, check, stopping).result()
    )
    if why := explain_obstacle(plan.deletion_obstacle or next(others, None)):
        return why
    if progress.request.force:
        return ""
    if names := _left_out_of_range(progress.ledger, plan.moves):
        return (
            f"With auto.offset.reset=latest, a deletion would make {listed(names)} skip the copies."
            " If that is `earliest`, configure `auto_offset_reset: earliest`."
        )
    watched = groups.watched_groups(ledgers)
    return groups.why_deletion_harms(writer.groups(), watched, plan.moves) or ""


def _left_out_of_range(ledger: LedgerSnapshot, moves: list[Move]) -> list[str]:
    """The receivers that may skip to the end, if the records before these moves are deleted."""
    return [
        name
        for name, each in ledger.receivers.items()
        if each.may_skip_to_end
        if any(each.cursor.get(move.partition, 0) < move.to_offset for move in moves)
    ]
