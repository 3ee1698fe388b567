"""The monitor page in Chromium, behind a path prefix, over real ledgers."""

import pytest

from tests.support.browser import checked_page
from tests.support.monitor import Monitor


@pytest.fixture
def monitor():
    monitor = Monitor()
    yield monitor
    monitor.close()


@pytest.fixture
def page(browser, monitor):
    with checked_page(browser, monitor.url) as page:
        yield page
