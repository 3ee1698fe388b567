"""The ledger of one stream: it takes events, and is reviewed to give a view."""

from hashlib import sha256

from exporter.ledger import untailed
from exporter.ledger.events import (
    Batch,
    Checkpoint,
    Event,
    Outage,
    Problem,
    Reading,
    Reported,
    TailLost,
)
from exporter.ledger.judging.checkpoints import note_checkpoint, note_report
from exporter.ledger.judging.commits import note_commits
from exporter.ledger.judging.holes import Hole
from exporter.ledger.judging.losses import lose_deleted
from exporter.ledger.judging.queue import measure
from exporter.ledger.judging.receiver import BlindSpot, Receiver, ReceiverState
from exporter.ledger.judging.review import blind_spots, review
from exporter.ledger.judging.stops import Act
from exporter.ledger.log.blocks import Blocks
from exporter.ledger.log.topic import Topic
from exporter.ledger.prevention.pace import Delay, Pace
from exporter.ledger.prevention.risks import Checkup
from exporter.ledger.settings import RECENT, StreamSettings
from exporter.ledger.state import MOST_ACTS, StreamState
from exporter.ledger.tailing import Tailing


class StreamLedger:
    def __init__(
        self, settings: StreamSettings, state: StreamState, blocks: Blocks, now: float
    ) -> None:
        self.settings, self.state, self.started_at = settings, state, now
        self.topic = Topic(state.topic, blocks)
        self.receivers: dict[str, Receiver] = {}
        kind = Receiver if settings.tailed else untailed.UntailedReceiver
        for each in settings.receivers:
            own = state.receivers.setdefault(each.name, ReceiverState())
            own.first_seen_at = now
            own.stops.fit(each.brakes)
            self.receivers[each.name] = kind(settings, each, own, self.topic)
        self._retire_unconfigured()
        state.completeness.fit(settings, now)
        if state.is_tailed != settings.tailed:
            self.forget_journal()
        state.bootstrap, state.is_tailed = settings.bootstrap, settings.tailed
        state.is_discovered = settings.discovered
        state.discovered_receivers &= state.receivers.keys() - self.receivers.keys()
        state.discovered_receivers |= {each.name for each in settings.receivers if each.discovered}
        self.tailing = Tailing(settings, state.identity, self.topic, list(self.receivers.values()))
        self.reading: Reading | None = None
        self.outage: Outage | None = None
        self.tail_problem: Problem | None = None
        self.sender_problem: Problem | None = None
        self.up_at: float | None = None  # When the source last answered in full.
        self.blind_spots: dict[str, list[BlindSpot]] = {}
        self.sender: Checkpoint | None = None  # The latest that the tail has caught up with.
        self._staged_sender: Checkpoint | None = None
        self._groups_noted = False
        self.checkup: Checkup | None = None
        state.delays = {name: state.delays.get(name, Delay()) for name in self.receivers}
        self.paces = {name: Pace(r, state.delays[name]) for name, r in self.receivers.items()}

    @property
    def is_up(self) -> bool:
        return self.reading is not None and self.outage is None and self.tail_problem is None

    @property
    def leaderless(self) -> list[int]:
        extents = self.reading.extents if self.reading else {}
        return sorted(partition for partition, extent in extents.items() if extent is None)

    def reconfigured(self, settings: StreamSettings, now: float) -> "StreamLedger":
        """As after a restart, except that a source that was up does not seem to have gone."""
        new = StreamLedger(settings, self.state, self.topic.journal.blocks, now)
        if (settings.bootstrap, settings.topic) == (self.settings.bootstrap, self.settings.topic):
            new.reading, new.outage, new.up_at = self.reading, self.outage, self.up_at
            new.started_at, new.checkup = self.started_at, self.checkup
            new.blind_spots = {n: self.blind_spots.get(n, []) for n in new.receivers}
        return new

    def apply(self, event: Event) -> None:
        was_down = self.up_at is not None and not self.is_up
        match event:
            case Batch():
                self._take_batch(event)
            case Reading():
                self._take_reading(event)
            case Outage():
                self.outage = event
                self.state.identity.is_new |= event.topic_missing
                self.tailing.lose_place(event.at)
            case TailLost():
                if self.tailing.plan and event.epoch == self.tailing.plan.epoch:
                    self.tail_problem = event.problem
                    self.tailing.lose_place(event.at, is_displaced=event.problem is None)
            case Checkpoint(receiver=None):
                self.sender_problem = event.problem
                if not event.problem:
                    self._staged_sender = self._staged_sender or event
            case Checkpoint(receiver=str(name)):
                note_checkpoint(self.receivers[name], event)
            case Reported():
                note_report(self.receivers[event.receiver], event)
        if self.is_up and self.reading:
            self.state.counters.reconnects += was_down
            self.up_at = self.reading.ended

    def review(self, now: float) -> None:
        """Draw the conclusions from the events so far."""
        self.topic.bound_murk()
        if self._staged_sender and self._staged_sender.ended <= self.topic.settled_at:
            self.sender, self._staged_sender = self._staged_sender, None
        for name, receiver in self.receivers.items():
            is_current = self.is_current(receiver)
            if not self._is_placed(receiver):
                self.blind_spots[name] = list(receiver.state.blind_spots)
                continue
            findings = review(receiver, self.sender, lambda: self._new_gap_id(now), now, is_current)
            if is_current:
                self.paces[name].note()
                self.blind_spots[name] = blind_spots(receiver, findings)
                if self.topic.state.compacted and self.topic.chains and measure(receiver).depth:
                    self.blind_spots[name].append(BlindSpot("compacted", 0))
                self.state.completeness.follow(
                    receiver,
                    findings,
                    self.blind_spots[name],
                    self.state.changes,
                    self.state.identity,
                    now,
                )
            if receiver.settings.stop_on_gap and now >= self.state.held_until:
                self.stop_for_gap(receiver, "stop_on_gap", now)
        self._count_blind_spots(now)
        self.tailing.trim()

    def is_current(self, receiver: Receiver) -> bool:
        """Whether the journal and its cursor describe the log as it is now."""
        return self._groups_noted and not self.tailing.is_lost and self._is_placed(receiver)

    def forget_journal(self) -> None:
        """Read on as on a first start. What is known of each receiver stays."""
        self.topic.clear()
        self.state.identity.is_new = False
        for receiver in self.receivers.values():
            _keep_gaps(receiver)
            receiver.state.forget_offsets()

    def record(self, act: Act) -> None:
        self.state.acts = [*self.state.acts[1 - MOST_ACTS :], act]

    def latch(self, receiver: Receiver, act: Act) -> None:
        receiver.state.stops.stop(act, receiver.settings.brakes)
        self.record(act)

    def stop_for_gap(self, receiver: Receiver, who: str, now: float) -> bool:
        gap = next((gap for gap in receiver.state.gaps.open if not gap.overridden), None)
        if gap is None or receiver.state.stops.latch:
            return False
        self.latch(receiver, Act("stop", who, now, f"gap {gap.id}", receiver.settings.name))
        return True

    def first_seen(self, spot: BlindSpot) -> float:
        return self.state.counted_spots.get(_key(spot), (spot.since,))[0]

    def _take_batch(self, batch: Batch) -> None:
        plan = self.tailing.plan
        if plan is None or batch.epoch != plan.epoch:
            return
        self.tail_problem = None
        log = self.topic.logs[batch.partition]
        if batch.partition in self.tailing.comparisons:
            self.tailing.compare(batch)
            self._note_groups()
            if self.tailing.plan is not plan:
                return
        if batch.records and batch.records.offsets[0] >= log.next:
            self.state.counters.duplicates += self.state.changes.take(batch, log.first == 0)
            self.state.completeness.take(batch, self.settings, self.state.identity)
            counts = self.topic.append(batch.partition, batch.records, batch.at)
            self.state.counters.count(batch, counts)
            if batch.resume:
                self.state.socket.note(batch.resume, batch.at)
            if log.settled_at:
                self.state.counters.arrived_at = batch.at
            log.grew_at = batch.at
        if batch.next_offset > log.next and batch.partition not in self.tailing.comparisons:
            log.next, log.grew_at = batch.next_offset, batch.at
        log.settle()

    def _take_reading(self, reading: Reading) -> None:
        self.outage, self.reading = None, reading
        for name, group in reading.groups.items():
            self.receivers[name].state.group_problem = group.problem
        is_passing = any(g.problem and not g.problem.incurable for g in reading.groups.values())
        is_early = reading.began - self.started_at < self.settings.stale_after
        if is_passing and is_early and not self.topic.logs:
            return  # A first start begins at the lowest commit, which is worth a wait.
        self._groups_noted = False
        self.tailing.survey(reading)
        if not self.settings.tailed:
            untailed.follow_ends(self.topic, self.receivers.values(), reading)
        self._note_groups()

    def _note_groups(self) -> None:
        """Commits mean nothing until the journal is known to match the log that they point into."""
        reading, unchecked = self.reading, self.tailing.comparisons.keys()
        if self._groups_noted or reading is None or self.tailing.is_lost:
            return
        if unchecked - set(self.leaderless):
            return
        self._groups_noted = True
        partitions = self.topic.logs.keys() - unchecked
        starts = {p: extent.start for p in partitions if (extent := reading.extents.get(p))}
        for name, group in reading.groups.items():
            receiver = self.receivers[name]
            for partition in self.topic.logs.keys() - receiver.state.cursor.keys():
                if not group.problem or group.problem.incurable:
                    _place(receiver, partition, group.commits.get(partition))
            if not group.problem:
                if isinstance(receiver, untailed.UntailedReceiver):
                    untailed.note_furthest(receiver, group, reading)
                note_commits(receiver, group, reading, partitions)
                lose_deleted(receiver, starts, reading.began)

    def _is_placed(self, receiver: Receiver) -> bool:
        return receiver.state.cursor.keys() == self.topic.logs.keys()

    def _count_blind_spots(self, now: float) -> None:
        counted = self.state.counted_spots
        for spots in self.blind_spots.values():
            # A link that names what a blind spot hid is no second one.
            unnamed = {spot.reason for spot in spots if spot.origin is None}
            for spot in spots:
                key, is_detail = _key(spot), spot.origin is not None and spot.reason in unnamed
                self.state.counters.blind_spots += key not in counted and not is_detail
                counted[key] = (counted.get(key, (now,))[0], now)
        for key in [key for key, (_, last) in counted.items() if now - last > RECENT]:
            del counted[key]

    def _new_gap_id(self, now: float) -> str:
        self.state.gaps_opened += 1
        seed = f"{self.settings.name} {self.state.gaps_opened} {now}"
        return sha256(seed.encode()).hexdigest()[:8]

    def _retire_unconfigured(self) -> None:
        """An open gap or a stop waits for its receiver to be configured again."""
        for name in self.state.receivers.keys() - self.receivers.keys():
            state = self.state.receivers[name]
            if state.gaps.open or state.stops.latch:
                state.forget_offsets()
            else:
                del self.state.receivers[name]


def _keep_gaps(receiver: Receiver) -> None:
    """Or they would seem repaired, once the records that revealed them are forgotten."""
    for gap in receiver.state.gaps.open:
        if gap.origin is None or gap.after is None or gap.through is None:
            continue
        footing, hole = receiver.footing(gap.origin), Hole(gap.cause, gap.after, gap.through)
        footing.has = gap.after if footing.has is None else footing.has
        if footing.has < gap.through:
            footing.owe(hole)
        else:
            receiver.go_past(gap.origin, [hole], gap.opened_at)


def _place(receiver: Receiver, partition: int, commit: int | None) -> None:
    """Where a receiver is first seen, all before its commit is history."""
    state, log = receiver.state, receiver.topic.logs[partition]
    if commit is None or commit > log.end:
        state.cursor[partition] = log.start
    else:
        state.cursor[partition] = state.history[partition] = state.furthest[partition] = commit
        state.commits[partition], state.has_committed = commit, True


def _key(spot: BlindSpot) -> str:
    """The same for every receiver that one blind spot concerns."""
    if spot.origin is None:
        return f"{spot.reason} {spot.since:.0f}"
    return f"{spot.origin} {spot.through}"
