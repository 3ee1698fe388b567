"""The hooks that pause a sender, make it send again, and unpause it."""

from collections.abc import Callable
from functools import partial

import msgspec

from exporter.brakes.base import BrakeError
from exporter.brakes.command import run_program
from exporter.brakes.http import Requester
from exporter.config import ConfigError, HookConfig, StreamConfig
from exporter.features.repair.errors import RepairError
from exporter.features.repair.sql_hook import SqlHook
from exporter.formats import FORMATS
from exporter.formats.dialects import dialect_of_url

# Takes an origin, and for `resend` the revision after which the copies must begin. It blocks, and
# raises BrakeError or RepairError.
Call = Callable[[str, int | None], None]


class Hooks:
    def __init__(self, stream: StreamConfig) -> None:
        """Contacts nothing. Raises ConfigError."""
        self._calls: dict[str, Call] = {}
        self.uses_outbox = bool(stream.repair.resend and stream.repair.resend.outbox)
        for name, config in stream.repair.hooks.items():
            try:
                if not config.outbox:
                    self._calls[name] = _call_for(name, config, stream)
                elif not FORMATS[stream.format].has_sender_library:
                    raise ValueError("outbox needs the format headers")
            except ValueError as error:
                raise ConfigError(f"repair.{name} of {stream.name}: {error}") from None

    def __contains__(self, name: str) -> bool:
        return name in self._calls or (name == "resend" and self.uses_outbox)

    def call(self, name: str, origin: str, after: int | None = None) -> None:
        """Blocks, and raises RepairError."""
        try:
            self._calls[name](origin, after)
        except (BrakeError, RepairError) as error:
            raise RepairError(f"The hook {name} failed: {str(error).rstrip('.')}.") from None


def _call_for(name: str, config: HookConfig, stream: StreamConfig) -> Call:
    if config.command:
        return partial(_run, config.command, config.timeout, stream.name)
    if request := config.http:
        requester = Requester(config)
        return lambda *told: requester.send(request, msgspec.json.encode(_data(stream.name, *told)))
    assert config.sql is not None
    if FORMATS[stream.format].sender_sql(dialect_of_url(config.sql)) is None:
        raise ValueError("sql is only for TopLogic's senders: give a command or http")
    hook = SqlHook(config.sql, config.timeout)
    return {"pause": hook.pause, "resend": hook.resend, "unpause": hook.unpause}[name]


def _data(stream: str, origin: str, after: int | None) -> dict[str, str]:
    told = {"stream": stream, "origin": origin, "after": "" if after is None else str(after)}
    return {key: value for key, value in told.items() if value}


def _run(arguments: list[str], timeout: float, stream: str, origin: str, after: int | None) -> None:
    if "\0" in origin:
        raise RepairError("the origin holds a null character")
    variables = {f"TLSYNC_{key.upper()}": v for key, v in _data(stream, origin, after).items()}
    run_program(arguments, timeout, variables)
