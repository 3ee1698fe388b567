import threading
from unittest.mock import Mock

import pytest

from exporter.config import StreamConfig
from exporter.formats.raw import RawFormat
from exporter.model.events import TailPlan
from exporter.sources.tail import Tail


def test_a_tail_that_fails_unexpectedly_submits_the_failure():
    connection = Mock(**{"consumer.return_value.consume.side_effect": MemoryError})
    plan, submitted = TailPlan(3, 0, {0: 0}, {0: 0}), []
    client = Mock(plan=lambda: plan, submit=submitted.append, stopping=threading.Event())
    format = RawFormat(StreamConfig(name="orders"))

    with pytest.raises(MemoryError):
        Tail(connection, "orders", format, client).run()

    (interruption,) = submitted
    assert interruption.plan_id == 3
    assert "MemoryError" in interruption.problem.message
