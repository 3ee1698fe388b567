"""What is saved of a stream's transactions. It is saved together with the stream's journal."""

from msgspec import Struct, field

from exporter.features.transactions.boundaries import BoundaryCursor
from exporter.features.transactions.counts import Counts
from exporter.storage.parts import Part, Stored, StoredTuple


class ReadLog(Struct, frozen=True):
    """A partition of the stream's own topic, as far as its rows have been counted."""

    generation: int = 0
    truncations: int = 0
    end: int = 0
    records: int = 0


class TransactionsState(Struct):
    topic: str = ""  # The name of the transaction topic's ledger.
    counts: Counts = field(default_factory=Counts)
    boundaries: BoundaryCursor = field(default_factory=BoundaryCursor)
    logs: dict[int, ReadLog] = {}
    tables: set[str] = set()  # Those whose rows the stream has carried.
    connector: str = ""
    why_uncountable: str | None = None  # Of its latest row.


class StoredRowNumbers(StoredTuple):
    full_blocks: int
    blocks: dict[int, bytes]


class StoredEnd(StoredTuple):
    rows: int
    source_ms: int
    sent_ms: int
    previous_sent_ms: int
    is_recounted: bool


class StoredTableRows(StoredTuple):
    first_sent_ms: int
    active_at: float
    numbers: StoredRowNumbers
    end: StoredEnd | None


class StoredJudged(Stored):
    recent: set[int]
    older: set[int]
    recent_ms: int
    older_ms: int
    forgotten_ms: int


class StoredCounts(Stored):
    unended: dict[tuple[str, str], StoredTableRows]
    ended: dict[tuple[str, str], StoredTableRows]
    missing: dict[tuple[str, str], StoredTableRows]
    judged: StoredJudged
    baseline_sent_ms: int | None
    uncounted_sent_ms: int
    skipped_sent_ms: int
    ended_at: float
    totals: dict[str, int]


class StoredBoundaryCursor(Stored):
    generation: int
    read_to: dict[int, int]
    truncations: dict[int, int]
    last_sent_ms: dict[int, int]
    has_skipped: bool


class StoredReadLog(StoredTuple):
    generation: int
    truncations: int
    end: int
    records: int


class StoredTransactionsState(Stored):
    topic: str
    counts: StoredCounts
    boundaries: StoredBoundaryCursor = field(name="marks")
    logs: dict[int, StoredReadLog]
    tables: set[str]
    connector: str
    why_uncountable: str | None


PART = Part("transactions", StoredTransactionsState, TransactionsState)
