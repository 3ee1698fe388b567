"""How long a stream with much to judge delays the gap of another, and what its gaps cost."""

import random
import time

from confluent_kafka import Producer

from benchmarks.common import cpu_seconds
from tests.support.sidecar import Sidecar
from tests.support.topic import Topic
from tests.support.waiting import wait_for

ORIGINS = 100
CALM = "/api/v1/streams/calm/receivers/crm"


def measure(kafka, folder):
    for records in (10_000, 100_000, 1_000_000):
        with Streams(kafka, folder / f"commit-{records}", partitions=3) as streams:
            streams.send(records, step=1)
            before = cpu_seconds(streams.pid)
            streams.commit_all()
            delay = streams.slowest_gap(
                until=lambda: streams.receiver("busy")["queue"]["depth"] == 0
            )
            used = (
                f"{delay * 1000:,.0f} ms, and {cpu_seconds(streams.pid) - before:.1f} CPU-seconds"
            )
            yield f"Another's gap, at one commit of {records:,} records", used, "500"
    for gaps in (500, 5_000):
        with Streams(kafka, folder / f"gaps-{gaps}", partitions=1) as streams:
            streams.send(gaps + ORIGINS, step=2)
            wait_for(lambda n=gaps: streams.metric("gaps_open") == n, timeout=300)
            time.sleep(10)
            before = cpu_seconds(streams.pid)
            time.sleep(30)
            share = (cpu_seconds(streams.pid) - before) / 30
            yield f"{gaps:,} open gaps, and no traffic", f"{share:.1%} of a core", "3%"
            end = time.monotonic() + 30
            delay = streams.slowest_gap(until=lambda end=end: time.monotonic() > end)
            yield "Another's gap meanwhile", f"{delay * 1000:,.0f} ms", "500"


class Streams(Sidecar):
    """Watches the streams "busy" and "calm"."""

    def __init__(self, kafka, folder, partitions):
        self._topics = {
            "busy": Topic(kafka, partitions=partitions).create(),
            "calm": Topic(kafka).create(),
        }
        streams = []
        for name, topic in self._topics.items():
            for partition in range(topic.partitions):
                topic.group("crm").commit(0, partition=partition)
            receivers = [{"name": "crm", "group": topic.group("crm").name, "stall_after": "1h"}]
            streams.append({"name": name, "topic": topic.name, "receivers": receivers})
        config = {"kafka": kafka.client_config(), "poll_interval": None, "streams": streams}
        super().__init__(folder, config)

    def receiver(self, stream):
        return self.get(f"/api/v1/status?stream={stream}").json()["streams"][0]["receivers"][0]

    def send(self, records, step):
        """With a step of 2, each changeset but an origin's first reveals a gap."""
        topic, choice = self._topics["busy"], random.Random(0)
        producer = Producer(topic.kafka.own_client_config() | {"enable.idempotence": True})
        for number in range(records):
            count, origin = divmod(number, ORIGINS)
            revision = 1 + step * count
            value = topic.changeset(revision, previous=revision - 1 or -1, origin=f"{origin}")
            producer.produce(topic.name, value, partition=choice.randrange(topic.partitions))
            if number % 50_000 == 0:
                producer.flush()
        producer.flush()
        wait_for(lambda: time.sleep(1) or self.metric("changesets_total") == records, timeout=600)

    def commit_all(self):
        topic = self._topics["busy"]
        for partition in range(topic.partitions):
            topic.group("crm").commit(topic.end(partition), partition=partition)

    def slowest_gap(self, until):
        """Open gap after gap on the calm stream, and return the longest wait for /health."""
        topic, seconds, revision = self._topics["calm"], [], 0
        topic.send(revision, previous=-1)
        while len(seconds) < 10 or not until():
            revision, began = revision + 2, time.perf_counter()
            topic.send(revision, previous=revision - 1)
            while self.get("/health?stream=calm").code != 503:
                time.sleep(0.005)
            seconds.append(time.perf_counter() - began)
            self.post(f"{CALM}/ack", {"reason": "measured"})
        return max(seconds)
