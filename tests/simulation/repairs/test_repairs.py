from collections import Counter

import pytest

from exporter.features.repair import procedure, replay
from exporter.features.vault import capture
from tests.simulation.repairs.oracle import check

SEEDS = range(100)
ONCE_WRONG = [113, 173, 183, 255, 469, 502, 700, 986, 1005, 1125, 1408, 1416, 2275, 5694, 6109]


def test_no_repair_harms_a_group_or_resumes_one_over_a_hole(tmp_path, sample):
    seeds = [*sample(SEEDS), *ONCE_WRONG]
    counts = sum((check(seed, tmp_path) for seed in seeds), Counter())
    assert counts["whole after a gap"] > len(seeds) / 2
    assert counts["kills"] > len(seeds)


SABOTAGES = {
    "live records go unnoticed": (
        replay.Replay,
        "verify",
        lambda self, partition, written, *_: replay.VerifiedRound(
            written.offsets.start, 0, None, False
        ),
    ),
    "no offset is moved": (procedure, "moves_due", lambda *_: []),
    "lost records are not kept": (capture, "_start_of", lambda *_: capture.VaultPosition(2**62, 0)),
}
TELLING_SEEDS = [69, 38, 5]  # One for each sabotage. They come first only to save time.


@pytest.mark.parametrize("sabotage", SABOTAGES.values(), ids=SABOTAGES)
def test_the_oracle_catches(sabotage, monkeypatch, tmp_path):
    monkeypatch.setattr(*sabotage)
    with pytest.raises(AssertionError, match=r"harmed|over a hole|too soon|stuck"):
        for seed in [*TELLING_SEEDS, *SEEDS]:
            check(seed, tmp_path)


def test_no_repair_lets_a_consumer_reset_to_the_end_unnoticed(tmp_path):
    for seed in [96, 208, 314, 336, 684, 812, *range(20)]:
        check(seed, tmp_path, offset_reset="latest")
