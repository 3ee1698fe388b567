"""A source time before 1970, as a column's default may be, makes no watermark."""

import pytest

from exporter.features.watermarks.views import COMPLETENESS
from tests.fuzz.harness import TopicHarness
from tests.support.changes import debezium
from tests.support.message import Message
from tlsync import Changeset, toplogic

YEAR_1 = -62_135_596_800_000
STREAMS = {
    "first": ("tlsync", [toplogic.encode(Changeset("7", 1, -1, YEAR_1))]),
    "late": ("debezium", [debezium(1), debezium(2, time_ms=-(2**48))]),
}


@pytest.mark.parametrize(("format", "values"), STREAMS.values(), ids=STREAMS)
def test_an_ancient_time_leaves_the_watermark_unknown(format, values):
    harness = TopicHarness(format)
    harness.read([Message(value) for value in values])
    harness.poll(commit=1)

    harness.show()

    assert harness.view.changesets == len(values)
    assert COMPLETENESS.of(harness.view.receivers[0]).watermark is None
