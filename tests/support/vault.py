"""What the tests of the vault and of repairs share."""

from tests.support.control import run_command
from tests.support.waiting import wait_for

VAULT = {"max_bytes": "100MiB"}


def wait_until_held(sidecar, topic, stream="orders"):
    """Until both the ledger and the vault have read all that the topic has now."""
    ends = sum(topic.end(partition) for partition in range(topic.partitions))
    wait_for(lambda: sidecar.metric("received_offset", stream=stream) >= ends, ignoring=[TypeError])
    sidecar.settle(2)  # The vault reports what it lacks of the log as it was a second before.
    sidecar.wait_for_metric("vault_uncovered_records", 0, stream=stream)


def wait_for_gaps(sidecar, *, in_vault=True):
    def covered():
        return [gap["in_vault"] for gap in sidecar.gaps() if gap["ended_at"] is None]

    wait_for(covered, equals=[in_vault])


def recover(sidecar, *options, status=0, stream="orders"):
    return run_command(sidecar, "recover", stream, "--apply", "--yes", *options, status=status)


def latest_repair(sidecar):
    answer = sidecar.get("/api/v1/streams/orders/repair")
    assert answer.code == 200, answer.text
    return answer.json()
