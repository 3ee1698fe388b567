from typing import get_args

import pytest

from exporter.config.values import FormatName
from exporter.formats import FORMATS
from tlsync import NOTHING


def test_the_configuration_accepts_exactly_the_registered_formats():
    assert set(get_args(FormatName)) == FORMATS.keys()


@pytest.mark.parametrize("name", sorted(FORMATS.keys() - {"tlsync"}))
def test_only_toplogic_has_sql_remedies(name):
    assert FORMATS[name].resend_sql(from_nothing=True) == []
    assert FORMATS[name].skip_gap_sql("7", 3, 5) is None


def test_toplogic_forgets_its_last_message_only_for_an_empty_receiver():
    usual, extra = FORMATS["tlsync"].resend_sql(from_nothing=True)
    assert FORMATS["tlsync"].resend_sql(from_nothing=False) == [usual]
    assert "lastSendMessageRevision" in extra


def test_toplogic_skips_a_gap_only_from_its_start():
    assert FORMATS["tlsync"].skip_gap_sql("7", 3, 5).endswith("""AND "propValue" = '3';""")
    assert FORMATS["tlsync"].skip_gap_sql("7", NOTHING, 5).startswith("INSERT")
