from typing import get_args

import pytest

from exporter.config.values import FormatName
from exporter.formats import FORMATS
from exporter.formats.dialects import Dialect


def test_the_configuration_accepts_exactly_the_registered_formats():
    assert set(get_args(FormatName)) == FORMATS.keys()


@pytest.mark.parametrize("name", sorted(FORMATS.keys() - {"tlsync"}))
def test_only_toplogic_has_sql_remedies(name):
    assert FORMATS[name].sender_sql(Dialect.QUOTED) is None
    assert FORMATS[name].skip_gap_sql(Dialect.QUOTED, "7", 3, 5) is None
