"""The campaign and the soak can fail."""

import pytest

from tests.campaign.soak import Usage, growing, medians
from tests.campaign.verdict import Tally, losses, tally


def report(after, through, state="reached"):
    return {"after": after, "through": through, "state": state}


def test_records_lost_one_after_another_are_one_loss():
    assert losses([2, 5, 8, 11, 14], lost=[2, 8, 11]) == [[2], [8, 11]]


@pytest.mark.parametrize(
    ("gaps", "blind_spots", "expected"),
    [
        ([report("5", "11")], [], [Tally.AS_GAP]),
        ([report(None, None)], [], [Tally.AS_GAP]),
        ([], [report(None, None)], [Tally.AS_BLIND_SPOT]),
        ([report("5", "8")], [report("8", "11")], [Tally.AS_BLIND_SPOT]),
        ([], [], [Tally.MISSED]),
        ([report("8", "11")], [], [Tally.MISSED]),
        ([report("5", "11", "withdrawn")], [], [Tally.MISSED]),
        ([report("11", "14")], [], [Tally.MISSED, Tally.FALSE_STOPS]),
    ],
)
def test_a_loss_is_reported_only_if_all_of_it_still_is(gaps, blind_spots, expected):
    counts = tally([[8, 11]], gaps, blind_spots, is_stopped=bool(gaps))

    assert list(counts.elements()) == [Tally.CAUSED, *expected]


@pytest.mark.parametrize("gaps", [[], [report("5", "8", "withdrawn")], [report(None, None)]])
def test_a_stop_with_nothing_lost_is_false(gaps):
    assert list(tally([], gaps, [], is_stopped=True).elements()) == [Tally.FALSE_STOPS]


def test_a_leak_is_growth_and_warming_up_is_not():
    samples = [Usage(min(80 + tick, 100), 50, 80 + tick // 10) for tick in range(360)]

    assert growing(medians(samples)) == ["descriptors"]
