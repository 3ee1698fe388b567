"""Which of a transaction's rows have arrived. They come in any order, and some come twice."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct

BLOCK_ROWS = 8_192
MAX_BLOCKS = 16_384  # So 134 million rows may lie beyond the first that is lacking.

_ALL = 2**BLOCK_ROWS - 1
_FULL = b""


class RowNumbers(Struct, gc=False):
    """A set of numbers from 1, as bits. Only a block that still lacks a row takes room."""

    full_blocks: int = 0  # Those at the start.
    blocks: dict[int, bytes] = {}

    def add(self, numbers: Iterable[int]) -> None:
        added = defaultdict[int, int](int)
        for number in numbers:
            block, bit = divmod(number - 1, BLOCK_ROWS)
            added[block] |= 1 << bit
        for block, bits in added.items():
            bits |= self._bits(block)
            if block >= self.full_blocks:
                self.blocks[block] = _FULL if bits == _ALL else _encode(bits)
        while self.blocks.get(self.full_blocks) == _FULL:
            del self.blocks[self.full_blocks]
            self.full_blocks += 1

    def lacking(self, through: int) -> int:
        last, rest = divmod(through, BLOCK_ROWS)
        whole = sum(self._bits(block).bit_count() for block in self.blocks if block < last)
        in_last = (self._bits(last) & (1 << rest) - 1).bit_count()
        return through - min(self.full_blocks, last) * BLOCK_ROWS - whole - in_last

    def _bits(self, block: int) -> int:
        held = _FULL if block < self.full_blocks else self.blocks.get(block, b"\0")
        return _ALL if held == _FULL else int.from_bytes(held)


def _encode(bits: int) -> bytes:
    return bits.to_bytes((bits.bit_length() + 7) // 8)
