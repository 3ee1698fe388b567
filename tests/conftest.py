import pytest
from hypothesis import settings

pytest.register_assert_rewrite("tests.support")

# The same examples on every run, and no deadline, which a busy machine would miss.
settings.register_profile("repeatable", derandomize=True, deadline=None)
settings.load_profile("repeatable")
