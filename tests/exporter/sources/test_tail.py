from threading import Event as Signal
from unittest.mock import Mock

import pytest

from exporter.config import StreamConfig
from exporter.formats.raw import RawFormat
from exporter.ledger.events import TailPlan
from exporter.sources.tail import Tail


def test_a_tail_that_fails_unexpectedly_tells_the_ledger():
    connection = Mock(**{"consumer.return_value.consume.side_effect": MemoryError})
    plan, told = TailPlan(3, 0, {0: 0}, {0: 0}), []
    format = RawFormat(StreamConfig(name="orders"))

    with pytest.raises(MemoryError):
        Tail(connection, "orders", format, lambda: plan, told.append).run(Signal())

    (lost,) = told
    assert lost.epoch == 3
    assert "MemoryError" in lost.problem.message
