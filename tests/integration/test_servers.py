"""Other tests take the Java receiver for TL-Sync's, so it must behave like it."""

from tests.support.waiting import wait_for


def test_receiver_applies_both_versions_once_even_across_a_restart(topic, crm, java_receiver):
    topic.send_chain([7, 8])
    topic.send(8, previous=7)
    topic.send_bytes(None)
    topic.send(11, previous=None)
    topic.send(3, previous=-1, origin="6")
    receiver = java_receiver(crm)
    wait_for(crm.committed, equals=6)

    receiver.stop()
    crm.commit(0)
    topic.send(12, previous=11)
    receiver.start()

    wait_for(crm.committed, equals=7)
    assert receiver.applied() == [7, 8, 11, 12]
    assert receiver.applied("6") == [3]


def test_receiver_retries_a_gap_without_committing_until_it_is_repaired(topic, crm, java_receiver):
    topic.send_bytes(topic.changeset(7, previous=-1), topic.changeset(12, previous=9))
    receiver = java_receiver(crm)
    wait_for(lambda: receiver.retries("out of order") >= 2)
    assert receiver.applied() == [7]
    assert crm.committed() == 0

    topic.delete_records(before=2)
    topic.send_chain([7, 8, 9, 12], previous=12)

    wait_for(crm.committed, equals=6)
    assert receiver.applied() == [7, 8, 9, 12]


def test_receiver_retries_an_unreadable_record_without_committing(topic, crm, java_receiver):
    topic.send_bytes(topic.changeset(7, previous=-1)[:-5])
    receiver = java_receiver(crm)

    wait_for(lambda: receiver.retries("unreadable") >= 2)
    assert receiver.applied() == []
    assert crm.committed() == 0


def test_receiver_that_checks_nothing_reads_past_a_gap(topic, crm, java_receiver):
    topic.send(7, previous=-1)
    topic.send(12, previous=9)
    receiver = java_receiver(crm, checks_order=False)

    wait_for(crm.committed, equals=2)
    assert receiver.applied() == [7, 12]
