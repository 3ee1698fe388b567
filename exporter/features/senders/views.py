"""The library's senders in the status, and the commands with which an outbox is told to resend."""

from msgspec import Struct

from exporter.model.commands import Command
from exporter.status.views import Section
from tlsync.report import Resend


class InstanceView(Struct, frozen=True):
    name: str
    is_outbox: bool
    state: str  # One of STATES.
    heard_at: float
    stalled: bool
    resend: Resend | None  # What it has been asked to send again, and has not yet.


# unreported: it has only sent records. silent: it has reported, but not lately.
STATES = ("reporting", "silent", "ended", "unreported")
INSTANCES = Section[list[InstanceView]]("sender_instances", [])


class Resent(Struct, frozen=True):
    refusal: str | None


class AskToResend(Command[None], frozen=True):
    """In place of all earlier requests. Each outbox gets its own with its next report."""

    by_instance: dict[str, Resend]


class RecordResent(Command[None], frozen=True):
    instance: str
    id: str
    refusal: str | None


class ReadResent(Command[dict[str, Resent]], frozen=True):
    """By instance, the answers to the last `AskToResend` so far."""
