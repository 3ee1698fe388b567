"""Streams under load, their receivers, and the real sidecar that watches them."""

from contextlib import ExitStack, contextmanager

from tests.campaign.receivers import AssigningReceiver, OrderedReceiver, Receiver
from tests.campaign.senders import ChangesetSender, DebeziumSender, Sender, TransactionalSender
from tests.support.postgres import TlProperties
from tests.support.sidecar import Sidecar
from tests.support.topic import Topic
from tests.support.waiting import wait_for

DISCOVERED_GROUPS = 17  # Enough that the sidecar reads their commits through its child process.
TIMEOUT = 180


class _Topic(Topic):
    def end(self, partition=0):
        self.kafka.topics()  # Or the client may remember a broker that had not yet heard of it.
        return super().end(partition)


class Scene:
    def __init__(self, folder, kafka, postgres, replicas):
        self.kafka, self.postgres = kafka, postgres
        self.senders = [
            kind(_Topic(kafka, replicas=[list(replicas)]).create())
            for kind in (ChangesetSender, DebeziumSender, TransactionalSender, Sender)
        ]
        self.topics = [sender.topic for sender in self.senders]
        self.changesets, events, self.transactions, self.raw = self.senders
        self.ordered = OrderedReceiver(self.changesets, "ordered", TlProperties(postgres))
        self.receivers = [
            self.ordered,
            Receiver(self.changesets, "unchecking"),
            AssigningReceiver(self.changesets, "assigning"),
            Receiver(events, "lake"),
            Receiver(self.transactions, "subscribing"),
            AssigningReceiver(self.transactions, "assigning"),
            *(
                (Receiver if number % 3 else AssigningReceiver)(self.raw, f"found-{number}")
                for number in range(DISCOVERED_GROUPS)
            ),
        ]
        self.config = {
            "poll_interval": "1s",
            "kafka": kafka.client_config(),
            "streams": [self._stream(each) for each in self.senders if each is not self.raw],
            "discover": [
                {
                    "topics": self.raw.topic.name,
                    "groups": f".*-of-{self.raw.topic.name}",
                    "interval": "3s",
                    # This gives it a poller of its own, so both ways to read commits are tried.
                    "kafka": {"client.id": "finder"},
                }
            ],
        }
        self.sidecar = Sidecar(folder, self.config)

    def __enter__(self):
        with ExitStack() as stack:
            workers = [*self.senders, *self.receivers]
            stack.enter_context(self.sidecar)
            # So that it has the chance to count every record.
            wait_for(self._is_tailing, timeout=TIMEOUT, ignoring=[OSError])
            for worker in workers:
                worker.start()
            stack.callback(_stop, workers)
            self.wait_for_sidecar()
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *exception):
        self._cleanup.close()

    def view(self, status, receiver):
        """What a status says of the receiver's stream and of itself, or None."""
        views = ((stream, view) for stream in status["streams"] for view in stream["receivers"])
        return next((pair for pair in views if pair[1]["group"] == receiver.group), None)

    def wait_for_receivers(self):
        """Until each has received the last record of its sender, which has stopped."""
        for each in self.receivers:
            wait_for(lambda r=each: r.has_received(r.sender.last), timeout=TIMEOUT)

    def wait_for_commits(self, receivers, ends):
        for each in receivers:
            wait_for(lambda r=each: r.commits.get(0, 0) >= ends[r.sender.topic], timeout=TIMEOUT)

    def wait_for_sidecar(self, seconds=0):
        """Until it knows every receiver, and has looked at every stream after `seconds`."""

        def has_looked():
            status = self.sidecar.status()
            assert all(self.view(status, receiver) for receiver in self.receivers)
            assert all(stream["up"] for stream in status["streams"])
            self.sidecar.settle(seconds)
            return True

        wait_for(has_looked, timeout=TIMEOUT, ignoring=[OSError])

    @contextmanager
    def without(self, workers):
        _stop(workers)
        yield
        for worker in workers:
            worker.start()

    def _is_tailing(self):
        return all(stream["partitions"] for stream in self.sidecar.status()["streams"])

    def _stream(self, sender):
        receivers = [each.settings for each in self.receivers if each.sender is sender]
        return {
            "name": sender.format,
            "topic": sender.topic.name,
            "format": sender.format,
            "watermark": {"disorder": "0s"},  # Any more would hide a watermark that is ahead.
            "receivers": receivers,
        }


def _stop(workers):
    for worker in workers:
        worker.ask_to_stop()
    for worker in workers:
        worker.stop()
