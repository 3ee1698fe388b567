"""What this process may do to the receivers, given that other replicas may have its state too."""

import math
import time
from dataclasses import dataclass, field
from typing import NamedTuple


class Endpoint(NamedTuple):
    """Where a replica serves, and the SHA-256 of its certificate if that is with TLS."""

    url: str
    fingerprint: str | None = None


@dataclass
class Lease:
    """Any thread may read it. Ask right before an act: a process can be paused at any moment.

    Its permissions run out unless they are renewed. With a state file, they never do.
    """

    term: int = 0  # Each leader has a greater one than the last. It fences the writes.
    confirmed_until: float = math.inf  # By time.monotonic, as is the next.
    uncontested_until: float = math.inf
    has_silent_peer: bool = False  # Another replica does not answer, as last seen while cut off.
    is_saved: bool = True  # The next leader would know of all that was done so far.
    problem: str | None = None  # Why it was not renewed. It completes "The state database ...".
    # What no term can fence, and may have happened after another replica took over:
    replaying: set[str] = field(default_factory=set)  # Copies to these streams' topics.
    switching: set[tuple[str, str, str]] = field(default_factory=set)  # Stream, receiver and brake.

    @property
    def is_confirmed(self) -> bool:
        """No other replica can be the leader."""
        return time.monotonic() < self.confirmed_until

    @property
    def may_resume(self) -> bool:
        """Whether it may resume, repair or acknowledge."""
        return self.is_confirmed and self.is_saved

    @property
    def may_stop(self) -> bool:
        """It is confirmed, or it has just looked for a later leader and found none."""
        return self.is_confirmed or time.monotonic() < self.uncontested_until

    @property
    def may_be_replaced(self) -> bool:
        """Another replica may be leading, and neither it nor the database can be asked."""
        return self.has_silent_peer and not self.is_confirmed

    def end(self) -> None:
        self.confirmed_until = self.uncontested_until = 0
