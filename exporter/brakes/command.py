"""A brake that runs a program, with no shell and within a time limit."""

import os
import shutil
import signal
import sys
from collections.abc import Mapping
from subprocess import DEVNULL, PIPE, Popen, TimeoutExpired

from exporter.brakes.base import Brake, BrakeError
from exporter.config import CommandConfig

# Leads the program's process group, and kills it when the sidecar's end closes its input.
_WATCHDOG = [sys.executable, "-I", "-S", "-c", "import os; os.read(0, 1); os.killpg(0, 9)"]


class CommandBrake(Brake):
    def __init__(self, config: CommandConfig) -> None:
        self._config = config

    def engage(self) -> None:
        run_program(self._config.stop, self._config.timeout)

    def release(self) -> None:
        run_program(self._config.resume, self._config.timeout)

    def check(self) -> None:
        for program in (self._config.stop[0], self._config.resume[0]):
            if shutil.which(program) is None:
                raise BrakeError(f"the program {program} is not found, or is not executable")


def run_program(arguments: list[str], timeout: float, variables: Mapping[str, str] = {}) -> None:
    """The program dies with the sidecar, or it could stop a receiver that is since resumed."""
    environment = {name: value for name, value in os.environ.items() if name != "TLSYNC_TOKEN"}
    watchdog = Popen(_WATCHDOG, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, process_group=0)
    with watchdog:
        try:
            _run_in_group(arguments, timeout, {**environment, **variables}, watchdog.pid)
        finally:
            watchdog.kill()  # What the program has started, such as the receiver, runs on.


def _run_in_group(
    arguments: list[str], timeout: float, environment: dict[str, str], group: int
) -> None:
    program = arguments[0]
    try:
        # The program's output is discarded, because it may hold secrets.
        child = Popen(
            arguments,
            stdin=DEVNULL,
            stdout=DEVNULL,
            stderr=DEVNULL,
            env=environment,
            process_group=group,
        )
    except OSError as error:
        raise BrakeError(f"{program} cannot be run ({error.strerror})") from None
    try:
        status = child.wait(timeout)
    except TimeoutExpired:
        os.killpg(group, signal.SIGKILL)
        child.kill()  # It may have left the group.
        child.wait()
        raise BrakeError(f"{program} did not end within {timeout:g}s") from None
    if status:
        raise BrakeError(f"{program} exited with status {status} (run it by hand to see why)")
