"""The plan that repairs a receiver's gaps, and how far it has come."""

from collections.abc import Iterator

from exporter.ledger.control import PLACEHOLDER
from exporter.ledger.judging.findings import GapState
from exporter.ledger.judging.gaps import Gap
from exporter.ledger.judging.holes import Cause
from exporter.ledger.judging.receiver import Receiver
from exporter.ledger.picture.views import Move, Recovery, Step
from exporter.ledger.picture.wording import listed
from exporter.ledger.repair import remedies
from exporter.ledger.repair.replay import dropped, mending_offset
from exporter.ledger.stream import StreamLedger
from tlsync import NOTHING


def plan(ledger: StreamLedger, name: str) -> Recovery:
    receiver = ledger.receivers[name]
    gaps = receiver.state.gaps.open
    mendable = [gap for gap in gaps if _can_be_sent_again(gap)]
    moves, refusal = _moves(ledger, receiver, mendable)
    steps = [_give_up(receiver, gap) for gap in gaps if gap not in mendable]
    steps += _mend(ledger, receiver, mendable, moves) if mendable else ()
    steps += halts(receiver)
    if gaps or receiver.state.stops.latch:
        steps = [_stop(receiver), *_ended(receiver), *steps, _resume(receiver)]
    identity, stream = ledger.state.identity, ledger.settings
    return Recovery(
        bootstrap=stream.bootstrap,
        cluster_id=identity.cluster_id,
        topic=stream.topic,
        topic_id=identity.topic_id,
        group=receiver.settings.group,
        gaps=[gap.id for gap in gaps],
        steps=steps,
        moves=moves,
        refusal=refusal,
        deletion_refusal=refusal or _deletion_refusal(ledger, receiver, moves),
    )


def _can_be_sent_again(gap: Gap) -> bool:
    is_skipped_as_copy = gap.state is GapState.PASSED or gap.cause is Cause.CONFLICT
    return gap.origin is not None and not is_skipped_as_copy


def _moves(
    ledger: StreamLedger, receiver: Receiver, gaps: list[Gap]
) -> tuple[list[Move], str | None]:
    """The moves that would mend these gaps, or else why there are none."""
    topic, state = receiver.topic, receiver.state
    if not gaps:
        return [], "No open gap can be mended by moving an offset."
    if not ledger.is_current(receiver) or receiver.undecided or state.history:
        return [], "The sidecar has not caught up with the topic and the group. Try again shortly."
    chains = [topic.chains[gap.origin or ""] for gap in gaps]
    partitions = {c.partition for c in chains if c.partition is not None and not c.scattered}
    moves = [
        Move(partition, state.commits.get(partition), offset)
        for partition in sorted(partitions)
        if (offset := mending_offset(receiver, partition)) is not None
    ]
    if moves:
        return moves, None
    for gap in gaps:
        if copies := gap.resent_at:
            losers = dropped(receiver, state.cursor | {copies.partition: copies.offset})
            if losers:
                return [], f"Moving to offset {copies.offset} {_would_drop(losers)}."
    return [], "There is no offset from which nothing is missing: the senders must send again."


def _deletion_refusal(ledger: StreamLedger, mended: Receiver, moves: list[Move]) -> str | None:
    if any(move.to_offset < mended.state.cursor[move.partition] for move in moves):
        return "Its offset must move back, which deleting records cannot do."
    for name, receiver in ledger.receivers.items():
        cursor = receiver.state.cursor
        if not ledger.is_current(receiver) or receiver.state.group_problem:
            return f"The sidecar cannot tell where {name} stands."
        moved = cursor | {m.partition: max(m.to_offset, cursor[m.partition]) for m in moves}
        if losers := dropped(receiver, moved):
            return f"For {name}, deleting {_would_drop(losers)}."
    return None


def _would_drop(origins: list[str | None]) -> str:
    if names := [origin for origin in origins if origin is not None]:
        return f"would drop changesets of origin {listed(names)} that have no later copy"
    return "would drop records that the sidecar has not read"


def _stop(receiver: Receiver) -> Step:
    return Step(
        "Stop the receiver",
        "It then reads nothing while the stream is being repaired.",
        [remedies.command(receiver, "stop", "--reason", "repairing a gap")],
        done=receiver.state.stops.latch is not None,
    )


def _resume(receiver: Receiver) -> Step:
    return Step("Resume the receiver", "", [remedies.command(receiver, "resume")])


def _give_up(receiver: Receiver, gap: Gap) -> Step:
    ack = remedies.command(receiver, "ack", "--gap", gap.id, "--reason", PLACEHOLDER)
    if gap.origin is None:
        detail = "Which changesets went is not known, so none can be asked for again."
        return Step(f"Load the data of gap {gap.id} afresh, then acknowledge it", detail, [ack])
    detail = (
        "Copies would be skipped as duplicates. Either restore the receiver's data and checkpoint"
        f" to revision {gap.after} of origin {gap.origin} or earlier, and ask for this plan again;"
        " or mend its data by other means, and acknowledge the gap."
    )
    if not (receiver.settings.has_checkpoint or receiver.state.checkpoint):
        detail += " The sidecar sees a restore only once this receiver's checkpoint is configured."
    return Step(f"Restore the receiver, or acknowledge gap {gap.id}", detail, [ack])


def _mend(
    ledger: StreamLedger, receiver: Receiver, gaps: list[Gap], moves: list[Move]
) -> Iterator[Step]:
    cursor = receiver.state.cursor
    if not moves or any(move.to_offset > cursor[move.partition] for move in moves):
        yield from _resend(ledger, receiver, gaps, is_done=bool(moves))
    if moves:
        places = listed([f"{move.to_offset} of partition {move.partition}" for move in moves])
        yield Step(
            f"Move the group {receiver.settings.group} to offset {places}",
            "From there it misses nothing of any origin. Kafka moves only a group that has no"
            " members. Use either command.",
            [remedies.command(receiver, "recover", "--apply")]
            + [remedies.move_by_hand(receiver, move) for move in moves],
        )
    elif not all(receiver.topic.chains[gap.origin or ""].scattered for gap in gaps):
        yield Step(
            f"Move the group {receiver.settings.group} to the copies",
            "This finds the offset, once the copies have all arrived. If nothing too new stands"
            " before them, the gap ends by itself.",
            [remedies.command(receiver, "recover", "--apply")],
        )


def _resend(
    ledger: StreamLedger, receiver: Receiver, gaps: list[Gap], is_done: bool
) -> Iterator[Step]:
    """Moving an offset passes over every origin, so all whose changesets wait must send again."""
    chains, origins = receiver.topic.chains, {gap.origin or "" for gap in gaps}
    blocked = {gap.blocked_by.partition for gap in gaps if gap.blocked_by}
    blocked -= {chains[origin].partition for origin in origins if chains[origin].scattered}
    if blocked and not is_done and ledger.is_current(receiver):
        ends = {partition: receiver.topic.ends.get(partition, 0) for partition in blocked}
        origins |= set(filter(None, dropped(receiver, receiver.state.cursor | ends)))
    senders = f"the sender{'s' if len(origins) > 1 else ''} of origin {listed(sorted(origins))}"
    yield Step(
        f"Pause {senders}",
        "Nothing new may come between the copies. Pause all before any sends again.",
        done=is_done,
    )
    has = {origin: receiver.footing(origin).has for origin in sorted(origins)}
    if receiver.stream.format != "tlsync":
        wanted = [
            f"origin {origin} " + ("from its first" if last in (None, NOTHING) else f"after {last}")
            for origin, last in has.items()
        ]
        detail = f"In order, with their first links and commit times: {listed(wanted)}."
        yield Step("Send the changesets again", detail, done=is_done)
        return
    from_nothing = any(last in (None, NOTHING) for last in has.values())
    detail = "Run this in each sender's database, then let its task run. It sends everything again."
    if from_nothing:
        detail += " Without the second statement, a receiver with nothing refuses the first copy."
    yield Step("Send everything again", detail, remedies.resend_sql(from_nothing), is_done)


def _ended(receiver: Receiver) -> Iterator[Step]:
    latch = receiver.state.stops.latch
    for gap in receiver.state.gaps.ended:
        if latch and (gap.ended_at or 0) >= latch.at:
            yield Step(f"Gap {gap.id} is {gap.state}", "", done=True)


def halts(receiver: Receiver) -> list[Step]:
    return list(_pass_accepted(receiver))


def _pass_accepted(receiver: Receiver) -> Iterator[Step]:
    """A receiver that checks order halts at a gap, acknowledged or not."""
    for origin, footing in receiver.state.footings.items():
        has = NOTHING if footing.has is None else footing.has
        for span in footing.accepted if receiver.settings.checks_order else ():
            if has >= span.high or receiver.topic.chains[origin].legacy:
                continue
            title = f"Set its checkpoint for origin {origin} to {span.high}"
            detail = f"It checks order, so it halts after revision {span.low} until then."
            if receiver.stream.format == "tlsync":
                detail += " Once it stands there, run this in its database while it is down."
                yield Step(title, detail, [remedies.pass_gap_sql(origin, span.low, span.high)])
            else:
                yield Step(title, detail)
