"""What a stream's plans and repairs need to know of the configuration."""

from msgspec import Struct

from exporter.formats.base import Reload
from exporter.formats.dialects import Dialect


class RepairSettings(Struct, frozen=True):
    dialects: dict[str | None, Dialect] = {}  # Of the receivers' databases. None is the sender's.
    can_repair: bool = False
    has_vault: bool = False
    has_resend_hook: bool = False
    automatic: bool = False
    delete_records: bool = False
    reload: Reload = Reload()
