from datetime import datetime, timedelta

import pytest
from pydantic import ValidationError

from exporter.config.schema import GoldenGateConfig


@pytest.mark.parametrize(
    ("zone", "hours"), [("UTC", 0), (" asia/shanghai ", 8), ("+08:00", 8), ("-0330", -3.5)]
)
def test_a_zone_is_a_name_or_an_offset(zone, hours):
    assert GoldenGateConfig(zone=zone).zone.utcoffset(datetime(2026, 3, 2)) == timedelta(
        hours=hours
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"zone": "Mars/Olympus"}, "a zone such as Europe/Berlin"),
        ({"zone": 480}, 'an offset such as "\\+08:00"'),
        ({"fields": {"pos": "op_ts"}}, "the name 'op_ts' is used twice"),
        ({"fields": {"pos": 'a"b'}}, "cannot hold a quote"),
    ],
)
def test_a_mistake_is_named(settings, message):
    with pytest.raises(ValidationError, match=message):
        GoldenGateConfig(**settings)
