"""The only way into the core: `apply` an event, `execute` a command, `evaluate`, `snapshot`.

A ledger is a state machine. It has no clock and no thread, and one thread at a time may call it.
None of its methods blocks, beyond reading journal blocks, which may raise their store's error.
"""

from copy import copy
from hashlib import sha256
from typing import Any, assert_never

from msgspec.structs import replace

from exporter.core.control.deleted_groups import dismiss_gaps, is_deleted
from exporter.core.control.external_moves import record_external_move
from exporter.core.control.stops import AuditEntry
from exporter.core.gaps import evaluation
from exporter.core.gaps.handed_over import record_if_missed
from exporter.core.gaps.moves import check_deletion, plan_moves
from exporter.core.log.journal import Blocks, JournalReader
from exporter.core.log.tailing import Tailing
from exporter.core.log.topic import Topic
from exporter.core.progress import out_of_range
from exporter.core.progress.checkpoints import record_checkpoint, record_report
from exporter.core.progress.commits import place_cursor, record_commits, record_queue_heads
from exporter.core.progress.losses import LossRecorder, record_deletion
from exporter.core.progress.missing_rows import record_rows
from exporter.core.progress.receiver import Progress, Receiver
from exporter.core.progress.retirement import retire_instances
from exporter.core.progress.sender import SenderCheckpoints, record_unsent
from exporter.core.snapshot import (
    LedgerSnapshot,
    snapshot_chain,
    snapshot_instance,
    snapshot_receiver,
)
from exporter.core.state import LedgerState
from exporter.model import commands, events
from exporter.model.commands import Command, LedgerCommand, Result
from exporter.model.events import Batch, Checkpoint, GroupOffsets, OffsetPoll, Problem
from exporter.model.gaps import BlindSpot, Finding
from exporter.model.records import Offsets
from exporter.model.settings import REPORTED_FOR, StreamSettings


class Ledger:
    def __init__(
        self,
        settings: StreamSettings,
        state: LedgerState,
        blocks: Blocks,
        now: float,
        previous: "Ledger | None" = None,
        is_reload: bool = False,
    ) -> None:
        """The ledger changes `state` and `blocks` in place, and the caller saves them.

        `previous` is the ledger that this one replaces, after a reload, a crash or a takeover.
        """
        state.configure(settings)
        self._settings, self._state, self._control = settings, state, state.control
        self._topic = topic = Topic(state.log, blocks, settings.late_after)
        self._receivers = {
            each.name: Receiver(
                settings, each, state.progress[each.name], topic, state.gaps[each.name].open
            )
            for each in settings.receivers
        }
        for receiver in self._receivers.values():
            receiver.progress.first_seen_at = now
        # Plan ids go on rising, so that no batch of the previous ledger's plan is accepted.
        plan_id = previous._tailing.plan_id if previous else 0
        listener = LossRecorder(self._receivers.values())
        self._tailing: Tailing = Tailing(settings, topic, listener, plan_id)
        if state.stream.is_tailed != settings.tailed:
            state.stream.is_tailed = settings.tailed
            self._forget_journal(now)

        # An event may have opened a gap, decided a hole or changed the plan since `evaluate`.
        self.is_urgent = True
        self._started_at = now  # Of the process: a reload keeps it.
        self._running_since = now  # Of this ledger.
        self._poll: OffsetPoll | None = None
        self._is_poll_recorded = False  # Whether the receivers have the commits of `_poll`.
        self._failure: events.SourceFailed | None = None
        self._tail_problem: Problem | None = None
        self._answered_at: float | None = None
        self._sender = SenderCheckpoints()
        self._findings: dict[str, list[Finding]] = {}
        self._blind_spots: dict[str, list[BlindSpot]] = {}
        self._handed_over: dict[str, events.LossHandedOver] = {}  # By receiver.
        if previous and is_reload and settings.has_source_of(previous._settings):
            # A source that was up must not seem to have gone down with the reload.
            self._poll, self._failure = previous._poll, previous._failure
            self._started_at, self._answered_at = previous._started_at, previous._answered_at
            self._blind_spots = {n: previous._blind_spots.get(n, []) for n in self._receivers}

    @property
    def journal(self) -> JournalReader:
        return self._topic.journal

    @property
    def tail_plan(self) -> events.TailPlan | None:
        return self._tailing.plan

    def apply(self, event: events.Event) -> bool:
        """Record what a source has seen. Returns whether records were added to the journal.

        No gap opens or ends before the next `evaluate`.
        """
        was_down = self._answered_at is not None and not self._is_up
        has_new_records, counters = False, self._state.log.counters
        routine = None if self.is_urgent else self._routine_state()
        match event:
            case Batch():
                has_new_records = self._apply_batch(event)
            case events.DuplicatesFound():
                self._topic.journal.mark_repeated(event.partition, event.offsets)
                counters.duplicates += len(event.offsets)
            case events.RowsMissing() | events.RowsArrived() | events.RowsUnchecked():
                for receiver in self._receivers.values():
                    record_rows(receiver, event)
                routine = None
            case events.TailInterrupted():
                if self._tailing.plan and event.plan_id == self._tailing.plan.id:
                    self._tail_problem = event.problem
                    self._tailing.interrupt(event.at, is_out_of_range=event.problem is None)
            case events.TailEnded():
                self._tailing.interrupt(event.at)
            case events.JournalLost():
                self._forget_journal(self._answered_at or self._started_at)
                self._tailing.interrupt(0)
            case OffsetPoll():
                self._apply_poll(event)
            case events.SourceFailed():
                self._failure = event
                self._state.log.identity.reads_new_partitions_whole |= event.topic_missing
                self._tailing.interrupt(event.at)
            case events.SocketOpening():
                self._tailing.plan_arrival_order(event.at)
            case events.PositionPoll():
                self._apply_positions(event)
            case events.RecordsSkipped():
                for receiver in self._receivers.values():
                    receiver.add_blind_spot(BlindSpot("unseen", event.at))
            case events.LossHandedOver():
                if not self._settings.chained:  # In a chain, the next link reveals the loss.
                    self._handed_over[event.receiver] = event
            case Checkpoint():
                self._apply_checkpoint(event)
            case events.ReportReceived():
                self._apply_report(event)
            case events.SenderReported():
                self._topic.record_report(event.report, event.at)
            case _:
                assert_never(event)
        if self._is_up and self._poll:
            self._answered_at = self._poll.ended
            if was_down:
                counters.reconnects += 1
        self.is_urgent = routine is None or routine != self._routine_state()
        return has_new_records

    def execute(self, command: Command[Result], now: float) -> Result:
        """Carry out one of the `LedgerCommand`s. Raises CommandRefused, with nothing changed.

        It acts on the gaps of the last `evaluate`.
        """
        assert isinstance(command, LedgerCommand), "a feature's command does not belong here"
        result: Result = self._execute(command, now)
        return result

    def evaluate(self, now: float, may_stop: bool = True) -> None:
        """Draw the conclusions from all events so far: open and end gaps, and record stops."""
        topic = self._topic
        topic.close_unobserved_ranges()
        self._sender.confirm(topic, self._settings.sender_grace)
        grace = max(self._settings.sender_grace, self._settings.late_after)
        topic.update_instances(self._running_since, grace)
        sent, under_replicated = self._sender.confirmed, self._under_replicated()
        for name, receiver in self._receivers.items():
            if not receiver.has_cursor:
                self._blind_spots[name] = list(receiver.progress.blind_spots)
                continue
            if self._can_be_judged(receiver):
                receiver.unread_partitions = set(self._commits_to_read_back(receiver))
                evaluation.update_progress(receiver, sent, now)
                unsent = record_unsent(receiver, sent, under_replicated)
                findings = self._findings[name] = evaluation.settle_and_judge(receiver, now)
                book = self._state.gaps[name]
                evaluation.update_gaps(receiver, book, findings, lambda: self._new_gap_id(now), now)
                self._blind_spots[name] = evaluation.blind_spots(receiver, findings, now) + unsent
                loss = self._handed_over.get(name)
                if loss and record_if_missed(receiver, book, findings, loss):
                    del self._handed_over[name]
            else:  # The journal may be out of date, so its gaps stay as they are.
                receiver.is_cursor_waiting = True
                evaluation.settle_decided_holes(receiver, now)
            if may_stop and receiver.settings.stop_on_gap:
                self._control.stop_for_gap(receiver, "stop_on_gap", now)
            is_stopped_for_gap = self._control.stops[name].is_for_gap
            out_of_range.begin_risk_while_it_may_restart(receiver, is_stopped_for_gap)
        self._count_blind_spots(now)
        self._retire_instances(under_replicated)
        self.is_urgent = any(each.pending for own in self._findings.values() for each in own)
        self._tailing.trim([receiver.progress.cursor for receiver in self._receivers.values()])

    def snapshot(self) -> LedgerSnapshot:
        state, topic, counters = self._state, self._topic, self._state.log.counters
        receivers = {
            name: snapshot_receiver(
                receiver,
                self._can_be_judged(receiver),
                self._findings.get(name, []),
                self._blind_spots.get(name, []),
                state.gaps[name],
                self._control.stops[name],
            )
            for name, receiver in self._receivers.items()
        }
        return LedgerSnapshot(
            settings=self._settings,
            identity=copy(state.log.identity),
            tail_plan=self._tailing.plan,
            poll=self._poll,
            source_failure=self._failure,
            tail_problem=self._tail_problem,
            answered_at=self._answered_at or self._started_at,
            caught_up_at=topic.caught_up_at,
            logs={partition: copy(log) for partition, log in topic.logs.items()},
            chains={origin: snapshot_chain(chain) for origin, chain in topic.chains.items()},
            instances={n: snapshot_instance(n, each) for n, each in state.log.instances.items()},
            too_many_origins=state.log.too_many_origins,
            counters=replace(
                counters, invalid=dict(counters.invalid), operations=dict(counters.operations)
            ),
            sender_revisions=self._sender.confirmed.revisions if self._sender.confirmed else None,
            sender_read_at=self._sender.confirmed.began if self._sender.confirmed else 0,
            sender_problem=self._sender.problem,
            receivers=receivers,
            blind_spots_seen=dict(state.stream.blind_spots_seen),
            held_until=self._control.held_until,
            audit_log=self._control.audit_log,
        )

    @property
    def _is_up(self) -> bool:
        return self._poll is not None and self._failure is None and self._tail_problem is None

    def _routine_state(self) -> object:
        """What stays the same while records arrive in order. A change in it is urgent."""
        chains, logs = self._topic.chains.values(), self._topic.logs.values()
        return (
            self._tailing.plan,
            self._is_up,
            self._state.log.counters.last_invalid,
            [(len(chain.runs), len(chain.carried)) for chain in chains],
            [(log.start, bool(log.caught_up_at)) for log in logs],
        )

    def _can_be_judged(self, receiver: Receiver) -> bool:
        return self._is_poll_recorded and not self._tailing.is_interrupted and receiver.has_cursor

    def _current_receivers(self) -> set[str]:
        return {name for name, each in self._receivers.items() if self._can_be_judged(each)}

    def _execute(self, command: LedgerCommand, now: float) -> Any:
        control = self._control
        if isinstance(command, commands.Hold):
            return control.hold(command, now)
        if isinstance(command, commands.RecordAction):
            entry = AuditEntry(command.action, command.who, now, command.reason, command.receiver)
            return control.record(entry)
        if isinstance(command, commands.CheckDeletion):
            others = {
                name: each
                for name, each in self._receivers.items()
                if each.settings.group not in command.except_groups
            }
            return check_deletion(others, self._current_receivers(), command.before)
        if (receiver := self._receivers.get(command.receiver)) is None:
            raise commands.UnknownReceiver(command.receiver)
        stops = control.stops[command.receiver]
        match command:
            case commands.Stop():
                return control.stop(receiver, command, now)
            case commands.StopForAlert():
                return control.stop_for_alert(receiver, command.who, now)
            case commands.Resume():
                return control.resume(receiver, command, now)
            case commands.Acknowledge():
                book = self._state.gaps[command.receiver]
                return control.acknowledge(receiver, book, command, now)
            case commands.AnnounceMoves():
                return control.announce_moves(receiver, command, now)
            case commands.PlanMoves():
                return plan_moves(receiver, self._receivers, self._current_receivers())
            case commands.RecordReplay():
                book = self._state.gaps[command.receiver]
                return evaluation.record_replay(receiver, book, command.lost, now)
            case commands.RecordBrakeOwner():
                return stops.record_owner(command.brake, command.is_ours)
            case commands.RecordBrakeResult():
                return stops.record_result(command.brake, command.wanted, command.error, now)
            case commands.RecordBrakeCheck():
                return stops.record_check(command.brake, command.problem)

    def _apply_batch(self, batch: Batch) -> bool:
        plan = self._tailing.plan
        if plan is None or batch.plan_id != plan.id:
            return False
        self._tail_problem = None
        has_new_records = self._add_to_journal(batch, plan)
        for origin, revision in batch.replaced:
            if instance := self._topic.instance(origin):
                instance.record_replaced(origin, revision)
        return has_new_records

    def _add_to_journal(self, batch: Batch, plan: events.TailPlan) -> bool:
        tailing = self._tailing
        if tailing.read_back and tailing.read_back.partition == batch.partition:
            tailing.prepend(batch)
            return False
        if batch.partition in tailing.comparisons:
            tailing.compare(batch)
            self._record_groups()
            if tailing.plan is not plan:
                return False
        return tailing.append(batch, self._resends_due())

    def _resends_due(self) -> dict[str, int]:
        """By origin, the highest revision that an open gap asks to have sent again."""
        due: dict[str, int] = {}
        for receiver in self._receivers.values():
            for gap in receiver.open_gaps:
                if gap.can_be_resent and gap.origin and gap.through is not None:
                    due[gap.origin] = max(gap.through, due.get(gap.origin, gap.through))
        return due

    def _apply_poll(self, poll: OffsetPoll) -> None:
        self._failure, self._poll = None, poll
        for name, group in poll.groups.items():
            self._receivers[name].polled = group
            self._receivers[name].progress.group_problem = group.problem
        may_answer = any(g.problem and g.problem.retryable for g in poll.groups.values())
        is_starting = poll.began - self._started_at < self._settings.stale_after
        if may_answer and is_starting and not self._topic.logs:
            return  # A first start reads from the lowest commit, so wait for every group's.
        self._is_poll_recorded = False
        self._tailing.reconcile_with_poll(poll)
        if not self._settings.tailed:
            self._tailing.skip_to_ends(poll)
        self._record_groups()

    def _record_groups(self) -> None:
        """Record the last poll's commits and deletions, once the journal is known to match."""
        poll, unconfirmed = self._poll, self._tailing.comparisons.keys()
        if self._is_poll_recorded or poll is None or self._tailing.is_interrupted:
            return
        if unconfirmed - set(poll.leaderless):
            return
        self._is_poll_recorded = True
        partitions = self._topic.logs.keys() - unconfirmed
        starts = {p: bounds.start for p in partitions if (bounds := poll.partitions.get(p))}
        for name, group in poll.groups.items():
            if group.problem and group.problem.retryable:
                continue
            receiver = self._receivers[name]
            if group.is_missing and receiver.settings.discovered:
                self._forget_if_deleted(receiver, poll)
                if not receiver.progress.has_committed:
                    continue  # Without a cursor it has no queue, and can lose nothing.
            for partition in self._topic.logs.keys() - receiver.progress.cursor.keys():
                place_cursor(receiver, partition, group.commits.get(partition))
            if group.problem:
                continue
            if not self._settings.tailed:
                record_queue_heads(receiver, group, poll)
            last_read_at = receiver.progress.commits_read_at  # A new commit may be just that old.
            was_moved = record_external_move(self._control, receiver, poll, partitions)
            if record_commits(receiver, group, poll, partitions) and not was_moved:
                stops = self._control.stops[name]
                stops.record_overrun_if_stopped(last_read_at, receiver.settings.grace)
            record_deletion(receiver, starts, poll.began)
            receiver.heads = group.heads
        for receiver in self._receivers.values():
            for partition, commit in self._commits_to_read_back(receiver).items():
                if not self._tailing.read_back and partition in starts:
                    self._tailing.read_back_to(partition, commit)

    def _forget_if_deleted(self, receiver: Receiver, poll: OffsetPoll) -> None:
        """With no progress and no gap left, discovery drops it at its next poll."""
        name = receiver.settings.name
        if is_deleted(receiver, poll) and not self._control.stops[name].active:
            dismiss_gaps(self._control, name, self._state.gaps[name], poll.ended)
            receiver.progress = self._state.progress[name] = Progress(first_seen_at=poll.ended)
            receiver.heads, self._findings[name] = {}, []

    def _commits_to_read_back(self, receiver: Receiver) -> Offsets:
        commits = receiver.progress.commits.items()
        return {p: commit for p, commit in commits if self._tailing.can_read_back(p, commit)}

    def _apply_positions(self, event: events.PositionPoll) -> None:
        """A position in the order of arrival is judged as a commit in a log of one partition."""
        groups = {}
        for name, position in event.positions.items():
            progress = self._receivers[name].progress
            if position.problem:
                progress.commits_read_at = 0  # Its last position shows neither a queue nor a stall.
                groups[name] = GroupOffsets(problem=position.problem)
            elif position.offset is not None:
                groups[name] = GroupOffsets({events.ARRIVAL_ORDER: position.offset})
            if position.is_moving:
                progress.waiting_since.clear()
        poll = self._tailing.arrival_order_poll(event.at)
        self._apply_poll(
            replace(poll, groups=groups, compacted=False, wall_offset=event.wall_offset)
        )

    def _apply_checkpoint(self, checkpoint: Checkpoint) -> None:
        if checkpoint.receiver is None:
            self._sender.record(checkpoint)
            return
        receiver = self._receivers.get(checkpoint.receiver)
        if receiver and record_checkpoint(receiver, checkpoint):
            stops = self._control.stops[checkpoint.receiver]
            stops.record_overrun_if_stopped(checkpoint.began, receiver.settings.grace)

    def _apply_report(self, event: events.ReportReceived) -> None:
        if (receiver := self._receivers.get(event.receiver)) is None:
            return  # A reload removed it while the report was queued.
        checkpoint = record_report(receiver, event)
        reports = receiver.progress.reports.since(event.at - self._settings.stale_after)
        have_stopped = all(report.stopped for report in reports)
        self._control.stops[event.receiver].record_guards(have_stopped, event.at)
        if checkpoint:
            self._apply_checkpoint(checkpoint)

    def _under_replicated(self) -> set[int]:
        layouts = self._poll.layouts if self._poll else {}
        return {p for p, each in layouts.items() if each.in_sync < len(each.replicas)}

    def _retire_instances(self, under_replicated: set[int]) -> None:
        state, receivers = self._state, self._receivers.values()
        is_current = self._is_poll_recorded and all(map(self._can_be_judged, receivers))
        if not (state.log.instances and is_current) or self._settings.read_all:
            return
        unresolved = {each.origin for own in self._findings.values() for each in own}
        unresolved |= {gap.origin for book in state.gaps.values() for gap in book.open}
        if under_replicated:  # What these were sent may be hidden, or lost.
            unresolved |= {spot.origin for own in self._blind_spots.values() for spot in own}
        retire_instances(self._topic, receivers, state.progress.values(), unresolved)

    def _forget_journal(self, now: float) -> None:
        self._topic.clear()
        self._state.log.identity.reads_new_partitions_whole = False
        for receiver in self._receivers.values():
            evaluation.preserve_gaps(receiver, receiver.open_gaps)
            out_of_range.give_up_offsets(receiver, now)
            receiver.progress.forget_offsets()

    def _count_blind_spots(self, now: float) -> None:
        seen = self._state.stream.blind_spots_seen
        for spots in self._blind_spots.values():
            # A spot that only gives the revisions of one without any is the same blind spot.
            without_revisions = {spot.reason for spot in spots if spot.origin is None}
            for spot in spots:
                is_same = spot.origin is not None and spot.reason in without_revisions
                if spot.key not in seen and not is_same:
                    self._state.log.counters.blind_spots += 1
                seen[spot.key] = (seen.get(spot.key, (now,))[0], now)
        for key in [key for key, (_, last) in seen.items() if now - last > REPORTED_FOR]:
            del seen[key]

    def _new_gap_id(self, now: float) -> str:
        self._state.stream.gaps_opened += 1
        seed = f"{self._settings.name} {self._state.stream.gaps_opened} {now}"
        return sha256(seed.encode()).hexdigest()[:8]
