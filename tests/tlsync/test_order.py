import pytest

from tlsync import NOTHING, Verdict, verdict


@pytest.mark.parametrize(
    ("processed", "previous", "revision", "expected"),
    [
        (None, NOTHING, 30, Verdict.APPLY),
        (None, None, 30, Verdict.APPLY),
        (None, 0, 30, Verdict.MISSING),
        (None, 40, 30, Verdict.MISSING),
        (20, 10, 20, Verdict.DUPLICATE),
        (20, 40, 10, Verdict.DUPLICATE),
        (20, None, 20, Verdict.DUPLICATE),
        (0, NOTHING, 0, Verdict.DUPLICATE),
        (20, None, 30, Verdict.APPLY),
        (20, 20, 900, Verdict.APPLY),
        (0, 0, 1, Verdict.APPLY),
        (20, 21, 30, Verdict.MISSING),
        (20, 30, 30, Verdict.INCONSISTENT),
        (20, 40, 30, Verdict.INCONSISTENT),
        (20, 19, 30, Verdict.INCONSISTENT),
        (20, NOTHING, 30, Verdict.INCONSISTENT),
    ],
)
def test_verdict(
    processed: int | None, previous: int | None, revision: int, expected: Verdict
) -> None:
    assert verdict(processed, previous, revision) is expected
