from abc import ABC, abstractmethod
from typing import NamedTuple


class BrakeError(Exception):
    """Its message is shown on /health and logged, so it quotes no secret."""


class Target(NamedTuple):
    topic: str
    kafka: dict[str, str]  # As the sidecar reads it.


class Brake(ABC):
    """It acts on its configuration alone, and may be asked for the same thing twice.

    Making one contacts nothing, and raises ValueError if the configuration cannot work.
    """

    @abstractmethod
    def engage(self) -> None: ...

    @abstractmethod
    def release(self) -> None: ...

    def is_engaged(self) -> bool:
        """Whether it is known to be on, as when an administrator has put it on."""
        return False

    def check(self) -> None:
        """Raises BrakeError if it is known that engaging would fail. It changes nothing."""
        return
