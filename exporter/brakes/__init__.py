"""Ways to stop a receiver from outside. Each kind is a file and a line in `BRAKES`."""

from collections.abc import Callable
from typing import Any

from exporter.brakes.base import Brake, Target
from exporter.brakes.command import CommandBrake
from exporter.brakes.http import HttpBrake
from exporter.brakes.kafka_acl import AclBrake
from exporter.brakes.kubernetes import KubernetesBrake

__all__ = ["BRAKES", "Brake", "Target"]

BRAKES: dict[str, Callable[[Any, Target], Brake]] = {
    "command": lambda config, _: CommandBrake(config),
    "http": lambda config, _: HttpBrake(config),
    "kafka_acl": AclBrake,
    "kubernetes": lambda config, _: KubernetesBrake(config),
}
