from hypothesis import given
from hypothesis import strategies as st

from exporter.features.transactions.row_numbers import BLOCK_ROWS, RowNumbers

EDGES = st.builds(
    lambda block, more: block * BLOCK_ROWS + more, st.integers(0, 3), st.integers(0, 2)
)


@given(st.lists(st.tuples(EDGES, EDGES), max_size=5), EDGES)
def test_it_counts_as_a_set_does(spans, through):
    numbers, plain = RowNumbers(), set()
    for after, last in spans:
        numbers.add(range(after + 1, last + 1))
        plain.update(range(after + 1, last + 1))
    assert numbers.lacking(through) == len(set(range(1, through + 1)) - plain)


def test_a_million_rows_take_the_room_of_those_blocks_that_lack_one():
    whole, holed = RowNumbers(), RowNumbers()
    for first in range(1, 1_000_000, 2_000):
        whole.add(range(first, first + 2_000))
        holed.add(number for number in range(first, first + 2_000) if number != 5)
    assert (whole.lacking(1_000_000), len(whole.blocks)) == (0, 1)
    assert (holed.lacking(1_000_000), sum(map(bool, holed.blocks.values()))) == (1, 2)
