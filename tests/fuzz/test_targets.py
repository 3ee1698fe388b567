"""The quick, seeded share of `make fuzz`, and what it has found."""

from random import Random

import pytest

from exporter.core.ledger import Ledger
from exporter.features.merges.feature import Merges
from exporter.features.repair.views import MAX_MOVES
from tests.fuzz import registry, seeds, targets, vault
from tests.fuzz.mutation import mutated
from tests.fuzz.shapes import SHAPES
from tests.fuzz.targets import TARGETS
from tests.support.changes import encode


@pytest.mark.parametrize("name", TARGETS)
def test_changed_input_crashes_nothing(name, sample):
    random, target = Random(name), TARGETS[name]
    runs = 2_000 if name.endswith("decoder") else 60

    for data in [*target.seeds, *(build(200) for build in SHAPES.get(name, {}).values())]:
        target.run(data)
    for _ in sample(range(runs)):
        target.run(mutated(random.choice(target.seeds), random))


@pytest.mark.parametrize(
    ("owner", "method"), [(Ledger, "evaluate"), (Merges, "describe"), (Merges, "execute")]
)
def test_an_exception_that_the_engine_would_outlive_reaches_the_fuzzer(owner, method, monkeypatch):
    monkeypatch.setattr(owner, method, lambda *_: 1 / 0)

    with pytest.raises(ZeroDivisionError):
        targets.request(seeds.REQUESTS[-1])


def test_the_seeds_are_good_input():
    """Or their mutations would reach no further than the first refusal."""
    for (route, _), data in zip(seeds.BODIES, seeds.REQUESTS, strict=True):
        assert targets.request(data)[-1] == (409 if route.endswith("vouch") else 200), route
    for run, (whole, lacking) in (
        (targets.transactions, seeds.TRANSACTIONS),
        (targets.sender_report, seeds.SENDER_REPORTS),
    ):
        assert [len(run(data).receivers[0].gaps) for data in (whole, lacking)] == [0, 1]
    assert vault.ENCRYPTED.decode(vault.BLOCK_RANGE, vault.BLOCKS[1]) == vault.RECORDS
    for name, (insert, *_) in registry.BODIES.items():
        assert registry.decoder(name, insert).table == "public.orders"
    assert set(map(targets.configuration, seeds.CONFIGURATIONS)) == {None}


@pytest.mark.parametrize(
    ("move", "count", "status"),
    [
        ({"to_offset": 2**63 - 1}, MAX_MOVES, 200),
        ({}, MAX_MOVES + 1, 400),
        ({"to_offset": 2**64}, 1, 400),
        ({"partition": -(2**64)}, 1, 400),
    ],
)
def test_a_move_must_fit_into_the_state_file(move, count, status):
    moves = [{"partition": 0, "from_offset": None, "to_offset": 1} | move] * count

    answer = targets.post(
        targets.harness_with_gap(), "streams/shop/receivers/crm/recover", encode({"moves": moves})
    )

    assert answer.status_code == status


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (rb'state: "\U99999999"', ":1: the number in this escape or directive is too large"),
        (rb'state: "\U00110000"', ":1: the number in this escape or directive is too large"),
        (rb'kafka: {a: "\ud800"}', ":1: kafka.a: holds an escape for NUL or half a character"),
        (rb'kafka: {"\ud800": a}', ":1: kafka: holds an escape for NUL or half a character"),
        (rb'state: "C:\0"', ":1: state: holds an escape for NUL or half a character"),
    ],
)
def test_an_escape_that_is_no_text_is_refused_with_its_place(content, cause):
    assert cause in targets.configuration(content)
