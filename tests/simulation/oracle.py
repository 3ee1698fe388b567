"""Compares the ledger's conclusions with the truth."""

from collections import Counter
from contextlib import contextmanager
from typing import NamedTuple

from tests.simulation.account import covers
from tests.simulation.limits import undecidable, undetectable
from tests.simulation.outcomes import Outcome
from tests.simulation.proofs import Proof

ANSWERS = ("only a gap", "a blind spot", "silence")


class Violation(AssertionError):
    def __init__(self, kind, account, detail):
        super().__init__(
            f"{kind}: {account.consumer.name}, {detail}" if account else f"{kind}: {detail}"
        )
        self.kind = kind


class Least(NamedTuple):
    blind: str | None  # Why a blind spot will do.
    silent: str | None  # Why nothing need be said.
    proof: Proof = Proof.NO_LIMIT

    @property
    def answer(self):
        return "silence" if self.silent else "a blind spot" if self.blind else "only a gap"


class Oracle:
    def __init__(self, facts, sight, accounts, setup):
        self.facts, self.sight, self.accounts, self.setup = facts, sight, accounts, setup
        self.counts, self.outcome = Counter(), Outcome()

    def tally(self):
        outcomes = (each for account in self.accounts for each in account.outcomes.values())
        passing = (each for account in self.accounts for each in account.would_pass.items())
        return (
            self.counts
            + Counter(f"loss, {outcome}" for outcome in outcomes)
            + Counter(f"found {what}, where {answer} would pass" for (what, _), answer in passing)
        )

    def after_step(self):
        for account in self.accounts:
            account.update()

    @contextmanager
    def harmless(self, wanted):
        self.after_step()
        before = [account.missed for account in self.accounts]
        yield
        self.after_step()
        for account, missed in zip(self.accounts, before, strict=True):
            accepted = account.acknowledged | account.may_be_acknowledged
            if not account.consumer.has_checkpoint:  # By its offsets, it has these already.
                accepted |= account.skipped_by_hand
            if lost := wanted & (account.missed - missed - accepted):
                if self.facts.blurred:  # What it moved to could not be told from copies.
                    continue
                raise Violation("harmful repair", account, sorted(lost))

    def after_evaluation(self, ledger, now):
        facts, counters = self.facts, ledger.counters
        self.sight.save(now)
        has_checkpoint = any(kind.has_checkpoint for kind in self.setup.receivers)
        for change, is_shown in facts.new_generations(has_checkpoint):
            if not is_shown or any(each.may_have_gap_before(change) for each in self.accounts):
                facts.blurred.add(change.origin)
                if not is_shown:
                    facts.hidden_restarts.add(change.origin)
                self.after_step()
        if (counted := counters.changesets + sum(counters.invalid.values())) != len(facts.read):
            raise Violation("miscount", None, f"{counted} records counted, {len(facts.read)} read")
        for account in self.accounts:
            receiver = ledger.receivers[account.consumer.name]
            account.proofs.update(account.missed, now)
            gaps, spots = [*receiver.ended_gaps, *receiver.gaps], receiver.blind_spots
            self.outcome.note_conclusions(account.consumer.name, gaps, spots)
            for spot in spots:
                meant = facts.sent if spot.reason == "compacted" else account.missed
                account.warned.update(change for change in meant if covers(spot, change))
            for gap in receiver.gaps:
                if gap.id not in account.gap_ids:
                    account.gap_ids.add(gap.id)
                    self.counts[f"gap opened, {_justification(account, gap)}"] += 1

    def after_calm(self, ledger, wanted, now):
        for account in self.accounts:
            receiver = ledger.receivers[account.consumer.name]
            gaps = receiver.gaps
            logs = account.kafka.partitions
            is_hidden = self.setup.reads_committed and any(log.open_offsets for log in logs)
            if not (is_hidden and self.facts.was_truncated):
                self._check_queue(account, receiver.queue)
            if is_hidden:
                continue  # What the transaction hides may refute any hole, or reveal one.
            account.proofs.update(account.missed, now, is_calm=True)
            least = {change: self._least(account, change) for change in account.missed & wanted}
            for change in sorted(least):
                account.outcomes[change] = _outcome(account, gaps, change, least[change])
            _note_strength(account, gaps, least)
            _check_refusals(account, gaps)
            for gap in gaps:
                _check_state(account, gap)
            account.note_calm()
            for gap in gaps:
                grounds = account.evidence | account.unproven
                grounds |= account.seems_passed if gap.state == "passed" else set()
                if not _covered(gap, grounds) and not _is_unseen(account, gap):
                    raise Violation("lingering gap", account, _outline(gap))

    def _least(self, account, change):
        """The least that the sidecar must say of a loss. This reads nothing that it has said."""
        if proven := account.proofs.by_change.get(change):
            return Least(None, None, proven.proof)
        blind = undecidable(self.setup, account, change)
        silent = undetectable(self.setup, account, change)
        if not (blind or silent):
            account.proofs.add(change, Proof.NO_LIMIT)
        return Least(blind, silent)

    def _check_queue(self, account, queue):
        logs, committed = enumerate(account.kafka.partitions), self.setup.reads_committed
        starts = account.group.commits
        records = [r for p, log in logs for r in log.read(starts.get(p, 0), committed=committed)]
        true = (len(records), sum(record.size for record in records))
        if (queue.depth, queue.bytes) != true if queue.exact else queue.depth < true[0]:
            raise Violation("wrong queue", account, f"{queue}, but truly {true}")
        self.counts["queue, exact" if queue.exact else "queue, upper bound"] += 1


def _outcome(account, gaps, change, least):
    if any(covers(gap, change) for gap in gaps):
        return "gap"
    if account.is_acknowledged(change):
        return "acknowledged"
    if change in account.warned and least.blind:
        return f"blind spot: {least.blind}"
    if least.silent:
        return f"undetectable: {least.silent}"
    kind = "only a blind spot" if change in account.warned else "silent loss"
    raise Violation(kind, account, f"{change} ({least.proof})")


def _note_strength(account, gaps, least):
    """How much less than each gap would have passed. That measures the oracle, not the sidecar."""
    for gap in gaps:
        answers = {change: least[change].answer for change in _covered(gap, least)}
        if gap.origin:  # One with no revisions says nothing of any one changeset.
            account.would_pass |= {("changeset", c): answer for c, answer in answers.items()}
        if answers:
            known = account.would_pass.get(("gap", gap.id), ANSWERS[-1])
            account.would_pass["gap", gap.id] = min(known, *answers.values(), key=ANSWERS.index)


def _justification(account, gap):
    true, presumed = _covered(gap, account.evidence), _covered(gap, account.unproven)
    if true - account.acknowledged:
        return "true"
    if presumed - account.acknowledged or _is_unseen(account, gap):
        return "no commit showed otherwise"
    raise Violation("reopened gap" if true | presumed else "false gap", account, _outline(gap))


def _check_refusals(account, gaps):
    """Where a checkpoint shows its position, a changeset that will halt it needs a gap too."""
    consumer, facts = account.consumer, account.facts
    if not (consumer.checks_order and consumer.has_checkpoint and facts.is_ordered):
        return
    for change in sorted(account.refused):
        has_gap = any(gap.origin in (None, change.origin) for gap in gaps)
        is_hidden = (
            account.sight.unobserved
            or facts.compacted
            or account.has_stray_commit
            or account.missed
        )
        if facts.was_read(change) and not (has_gap or is_hidden or account.is_acknowledged(change)):
            raise Violation("silent refusal", account, change)


def _check_state(account, gap):
    """Whether a gap is passed decides how it is repaired."""
    facts, lacked = account.facts, _covered(gap, account.missed)
    is_ambiguous = (
        account.skipped_by_hand
        or account.acknowledged
        or account.unidentified_ack_at
        or facts.rewritten
        or facts.compacted
    )
    if gap.origin is None or not lacked or not facts.is_ordered or is_ambiguous:
        return
    if gap.state != "passed" and account.verified().passed(lacked):
        raise Violation("wrong state", account, f"{_outline(gap)} is passed")
    may_be_passed = account.consumer.data.passed(lacked) or _covered(gap, account.unproven)
    if gap.state == "passed" and not may_be_passed:
        raise Violation("wrong state", account, f"{_outline(gap)} is not passed")


def _is_unseen(account, gap):
    return gap.origin is None and account.lost_unseen


def _covered(gap, changes):
    return {change for change in changes if covers(gap, change)}


def _outline(gap):
    return f"{gap.cause} {gap.origin}({gap.after}, {gap.through}]"
