"""What a repair must never do."""

import pytest
from msgspec.structs import replace

from exporter.api.bodies import Step
from exporter.config import StreamConfig
from exporter.features.repair.copies import check_copies
from exporter.features.repair.errors import RepairError
from exporter.features.repair.settings import RepairSettings
from exporter.features.repair.state import Outcome, ReadRepair, SaveRepair
from exporter.features.repair.views import REPAIRING
from exporter.features.repair.writer import TopicLimits
from exporter.features.vault.records import KafkaRecord
from exporter.features.watermarks.feature import WatermarkSettings
from exporter.features.watermarks.views import COMPLETENESS
from exporter.formats import FORMATS
from exporter.model.commands import (
    LATE_REPLAY,
    GapStillOpen,
    RecordAction,
    RecordReplay,
    Resume,
    Stop,
)
from exporter.model.settings import REPORTED_FOR
from tests.support.world import World, receiver, with_7_processed
from tlsync import Changeset, toplogic

AUTOMATIC = {"repair": RepairSettings(can_repair=True, has_vault=True, automatic=True)}


def check(*records):
    format = FORMATS["tlsync"](StreamConfig(name="orders"))
    limits = TopicLimits(1, 10**6, None, may_write=True)
    return check_copies(records, 0, format, World().stream.snapshot, limits)


def record(revision, previous, time_ms):
    return KafkaRecord(0, 0, b"", toplogic.encode(Changeset("1", revision, previous, time_ms)), [])


def test_what_the_sender_has_rolled_back_is_not_replayed():
    assert check(record(8, 7, 80), record(9, 8, 90), record(8, 7, 80)).records == 3
    with pytest.raises(RepairError, match="used revision 8 again"):
        check(record(8, 7, 80), record(9, 8, 90), record(8, 7, 100))


def test_a_record_that_cannot_be_copied_whole_is_not_copied():
    with pytest.raises(RepairError, match="not UTF-8"):
        check(replace(record(8, 7, 80), headers=None))


def test_no_repair_starts_by_itself_for_a_conflict():
    world = with_7_processed(features=AUTOMATIC)
    world.send(7, -1, committed_at=world.now)
    world.settle()
    assert world.gap().cause == "conflict"
    assert (world.execute(ReadRepair()), REPAIRING.of(world.receiver())) == (None, False)


def test_an_automatic_repair_keeps_the_alert_back_from_the_start_and_not_for_long():
    world = with_7_processed(features=AUTOMATIC)
    world.send(12, 9)
    world.settle(rounds=1)
    assert world.receiver().gaps and REPAIRING.of(world.receiver())
    world.wait(6)
    assert not REPAIRING.of(world.receiver()), "No worker has taken it up."
    world.execute(SaveRepair(replace(world.execute(ReadRepair()), steps=[Step("Stop", "")])))
    assert REPAIRING.of(world.receiver())
    world.wait(300, every=100)
    assert not REPAIRING.of(world.receiver())


def test_a_new_leader_has_its_own_time_for_the_first_step_of_a_repair():
    world = with_7_processed(features=AUTOMATIC)
    world.send(12, 9)
    world.settle(rounds=1)
    world.stop()
    world.tick(6)
    world.start()
    world.settle(rounds=1)
    assert REPAIRING.of(world.receiver())
    world.wait(6)
    assert not REPAIRING.of(world.receiver())


def test_automatic_repairs_end_where_the_receiver_never_gets_further():
    world = World(receiver(idempotent=True), features=AUTOMATIC, chained=False)
    for _ in range(5):
        world.kafka.append(0, world.tick())
        world.settle()
        world.kafka.delete_records(world.kafka.partitions[0].end)
        world.settle()
        if (run := world.execute(ReadRepair())).outcome is None:
            lost = world.stream.snapshot.receivers["crm"].lost_ranges
            assert world.execute(RecordReplay("crm", lost))
            world.execute(SaveRepair(replace(run, outcome=Outcome.REPAIRED)))
    assert run.id == 3
    assert world.receiver().gaps and not REPAIRING.of(world.receiver())


def test_only_copies_of_all_that_followed_let_an_idempotent_receiver_resume():
    world = with_7_processed(receiver(checks_order=False, idempotent=True))
    world.commit(world.send(12, 9) + 1)
    world.execute(Stop("crm", "ana"))
    world.send_chain([8, 9], previous=7)
    world.settle()
    with pytest.raises(GapStillOpen):
        world.execute(Resume("crm", "ana", to_apply_copies=True))
    world.send(12, 9)
    world.settle()
    assert world.execute(Resume("crm", "ana", to_apply_copies=True))


def test_the_watermark_waits_until_the_copies_are_applied():
    features = {"changes": (), "watermarks": WatermarkSettings(disorder=0)}
    sink = receiver(idempotent=True, resets_to_latest=False)
    world = World(sink, features=features, chained=False, format="debezium")

    def send(seconds, **record):
        return world.kafka.append(0, world.tick(), source_ms=seconds * 1000, **record) + 1

    def complete_through():
        world.settle()
        return COMPLETENESS.of(world.receiver()).watermark

    world.commit(send(10))
    send(20)
    assert complete_through() < 10
    world.kafka.delete_records(2)
    world.settle()
    world.commit(send(30))
    send(20, repeated=True)
    end = send(30, repeated=True)
    world.settle()
    world.execute(RecordReplay("crm", world.stream.snapshot.receivers["crm"].lost_ranges))
    assert (world.gap().state, complete_through() < 10) == ("repaired", True)
    world.commit(end)
    assert complete_through() > 29


def test_copies_that_a_former_leader_may_have_written_late_are_not_called_healthy():
    world = World(features=AUTOMATIC)
    world.execute(RecordAction(LATE_REPLAY, None, "the former leader", ""))

    def warns():
        return any("hold old values" in each for each in world.view().warnings)

    assert warns()
    world.tick(REPORTED_FOR + 1)
    assert not warns()
