"""A stream's traffic as its ledger knows it, which costs Kafka nothing."""

from exporter.features.doctor.model import ReceiverFacts, Traffic, recent_count
from exporter.ledger.events import Problem
from exporter.ledger.judging.receiver import Receiver
from exporter.ledger.prevention.pace import Pace
from exporter.ledger.records import Record
from exporter.ledger.stream import StreamLedger

_NOT_YET = Problem("The sidecar has not read it yet.")


def traffic_of(ledger: StreamLedger, has_sender: bool) -> Traffic:
    topic = ledger.topic
    sent = ledger.sender_problem or (ledger.sender.revisions if ledger.sender else _NOT_YET)
    return Traffic(
        recent=_recent(ledger),
        receivers=[
            _reader(each, ledger.paces[name])
            for name, each in ledger.receivers.items()
            if not each.settings.quiet
        ],
        sent=sent if has_sender else None,
        arrived={origin: chain.highest for origin, chain in topic.chains.items()},
        is_unused=not any(log.end for log in topic.logs.values()),
    )


def _recent(ledger: StreamLedger) -> dict[int, list[Record]] | Problem:
    topic = ledger.topic
    if not ledger.settings.tailed:
        return Problem("The sidecar reads no records of this stream. `tlsync doctor` does.")
    if problem := ledger.outage.problem if ledger.outage else ledger.tail_problem:
        return problem
    if not topic.settled_at:
        return _NOT_YET
    count = recent_count(len(topic.logs))
    return {
        partition: list(
            topic.journal.records(partition, max(log.start, log.next - count), log.next)
        )
        for partition, log in topic.logs.items()
    }


def _reader(receiver: Receiver, pace: Pace) -> ReceiverFacts:
    state, name, group = receiver.state, receiver.settings.name, receiver.settings.group
    problem = state.group_problem or (None if state.commits_at else _NOT_YET)
    return ReceiverFacts(
        name, group, pace.worst.seconds, bool(state.commits), state.members, problem
    )
