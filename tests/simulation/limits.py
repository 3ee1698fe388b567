"""The only cases in which a loss with no proof may have no gap. The history alone decides each."""

from math import inf


def undecidable(setup, account, change):
    """Why the evidence allows no more than a blind spot."""
    facts, consumer = account.facts, account.consumer
    earlier, later = facts.neighbours(change)
    was_read, next_applied = facts.was_read(change), _next_applied(consumer, change)
    seen = account.seen
    if facts.is_blurred(change):
        return "after a restarted counter, while a gap may have asked for a resend"
    if change in facts.compacted or (setup.compacted and (facts.was_truncated or not was_read)):
        return "compacted topic"
    first = next(map(facts.change_in, facts.read_of(change.origin)), None)
    is_first = not (earlier or was_read) or (not facts.is_ordered and first and first > change)
    if is_first and (not consumer.has_checkpoint or (facts.has_markers and next_applied)):
        return "before the first changeset seen"
    is_baseline_gone = not consumer.has_checkpoint and earlier and seen.unexpected >= set(earlier)
    if is_baseline_gone or not seen.unexpected.isdisjoint(facts.records_of(change)):
        return "removed while its group had no commit"
    records = facts.records_of(change)
    if (
        any(
            map(
                seen.precedes_start,
                records + (later if facts.is_ordered else facts.read_of(change.origin)),
            )
        )
        and account.group.commits
    ):
        return "before it was first seen to run"
    if not was_read and seen.lone.intersection(records):
        return "one unseen offset after its commit"
    is_skipped = change in account.skipped_by_hand or account.proofs.seems_verified(change)
    if is_skipped and facts.was_truncated:
        return "its commit lies beyond where the log was truncated"
    if next_applied and facts.was_truncated and len(account.kafka.partitions) > 1:
        return "passed, and then truncated before a late record could come"
    if next_applied and consumer.sources[next_applied] not in facts.read:
        return "beside records never seen"
    next_record = next_applied and consumer.sources[next_applied]
    if any(map(seen.seems_read, records)) or (
        next_record in facts.places and consumer.has_checkpoint and not facts.is_held(next_record)
    ):
        return "removed and passed between two polls"
    if was_read:
        if consumer.has_checkpoint and _is_first_use_unshown(account, change):
            return "a revision used again, whose first use it had not committed"
        if change in facts.rewritten and any(m.change is None for m in facts.messages.values()):
            return "beside an unreadable record"
        has_unseen_copy = account.sight.unobserved or not facts.read.keys() >= set(records)
        return "beside records never seen" if has_unseen_copy and not facts.is_ordered else None
    if change in account.deleted:
        if not earlier:
            return "deleted unseen, of an origin never seen"
        is_linked = facts.is_ordered and change.origin not in facts.legacy
        if setup.sender_checkpoint and facts.has_markers:
            return "deleted unseen, in a transaction that the sender had yet to count"
        is_after_copies = facts.has_read_a_resend(change.origin)
        unread = (each for each in facts.sent if each < change and not facts.was_read(each))
        is_beside_loss = account.has_other_loss(change) or (not facts.is_ordered and any(unread))
        is_awaited = (is_beside_loss or is_after_copies) and not (later and is_linked)
        return "deleted unseen, beside a gap or copies" if is_awaited else None
    is_timed = len(account.kafka.partitions) == 1
    low = min(earlier, default=0) if is_timed else 0
    high = max(later, default=inf) if is_timed else inf
    between = [record for record in facts.messages if low < record < high]
    if any(facts.messages[record].change is None for record in between):
        return "beside an unreadable record"
    is_all_read = facts.read.keys() >= set(between)
    is_all_read &= not (account.sight.unobserved and any(map(facts.is_unseen_resend, earlier)))
    has_unseen_marker = facts.has_markers and account.sight.unobserved
    return None if is_all_read and not has_unseen_marker else "beside records never seen"


def undetectable(setup, account, change):
    """Why nothing that the sidecar can read shows a trace of the loss."""
    facts, consumer = account.facts, account.consumer
    was_read, next_applied = facts.was_read(change), _next_applied(consumer, change)
    if facts.is_blurred(change) and change.origin in facts.hidden_restarts:
        return "after a restarted counter, with one of the two beginnings never seen"
    if change in account.behind_stray_commit:
        return "before a commit that a truncation left behind"
    if change in account.passed_before_start:
        return "passed before the first start"
    if change in account.skipped_by_hand and (
        not consumer.has_checkpoint
        or consumer.data.has_passed(change)
        or facts.is_restarted(change.origin)
    ):
        return "skipped by hand, with no checkpoint to show it"
    records = facts.records_of(change)
    is_trusted = consumer.checks_order and not consumer.has_checkpoint
    if is_trusted and account.proofs.was_moved and any(map(account.seen.seems_read, records)):
        return "skipped by hand, with no checkpoint to show it"
    may_have_begun_again = not account.group.commits and any(map(facts.is_held, records))
    if next_applied and (may_have_begun_again or account.seen.had_when_gone & set(records)):
        return "passed, with no commit or checkpoint to show it"
    if change in facts.compacted and (change in account.passed_unproven or not setup.chained):
        return "compacted away"
    if next_applied and (
        (next_applied in account.unproven and not consumer.has_checkpoint)
        or (
            consumer.sources[next_applied] not in facts.read
            and (facts.was_truncated or facts.was_reset)
        )
    ):
        return "passed, with no commit or checkpoint to show it"
    other_uses = _earlier_uses(account, change)
    if other_uses and not (was_read and any(map(facts.was_read, other_uses))):
        return "a revision used again, with one use never seen"
    if not consumer.has_checkpoint and _is_first_use_unshown(account, change):
        return "a revision used again, whose first use it had not committed"
    if was_read or (
        change in account.deleted and not (facts.was_truncated and account.has_other_loss(change))
    ):
        return None
    later = facts.neighbours(change)[1]
    if not setup.chained:
        return "never seen, in a format with no chain"
    if not later:
        return "never seen, and no link has followed"
    if any(facts.messages[record].previous is None for record in later):
        return "never seen, among legacy messages"
    return None


def _earlier_uses(account, change):
    return [
        other
        for other in account.facts.sent
        if other.origin == change.origin
        if other.revision >= change.revision and other.time_ms < change.time_ms
        if account.consumer.checks_order or other.generation == change.generation
    ]


def _is_first_use_unshown(account, change):
    """Whether the earlier uses of its revision are gone, and no commit was seen to pass them."""
    facts = account.facts
    records = [r for other in _earlier_uses(account, change) for r in facts.records_of(other)]
    return records and not any(r in account.seen.committed or facts.is_held(r) for r in records)


def _next_applied(consumer, change):
    """The changeset with which the receiver went on without it."""
    later = [c for c in consumer.data.changes if c.origin == change.origin and c > change]
    return min(later, default=None)
