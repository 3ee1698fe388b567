from abc import ABC, abstractmethod
from typing import NamedTuple


class BrakeError(Exception):
    """A brake failed. The message is logged and shown on /health, so it must hold no secret."""


class Target(NamedTuple):
    topic: str
    kafka: dict[str, str]  # The properties that the sidecar reads the topic with.


class Brake(ABC):
    """Stops and resumes one receiver.

    The constructor contacts nothing, and raises ValueError if the configuration cannot work.
    Every method may block until its timeout, raises BrakeError, and is safe to repeat.
    """

    @abstractmethod
    def engage(self) -> None:
        """Stop the receiver."""

    @abstractmethod
    def release(self) -> None:
        """Let the receiver run again."""

    def is_engaged(self) -> bool:
        """Whether the brake is on, whoever engaged it. False if this kind cannot tell."""
        return False

    def check(self) -> None:
        """Raise BrakeError if `engage` is known to fail. Changes nothing."""
        return
