"""The configuration file: its schema, and reading it."""

from exporter.config.brakes import BrakeConfig, CommandConfig
from exporter.config.datastreams import PositionConfig, SocketConfig
from exporter.config.document import ConfigError, validate
from exporter.config.jobs import DataWorks, FullLoadConfig, JobConfig, Nodes, WatermarkConfig
from exporter.config.repair import HookConfig, RepairConfig, VaultConfig
from exporter.config.schema import (
    DEFAULT_GRACE,
    CheckpointConfig,
    Config,
    DatabaseConfig,
    DiscoveryRule,
    DoctorConfig,
    ReceiverConfig,
    SenderConfig,
    StreamConfig,
    load,
)

__all__ = [
    "DEFAULT_GRACE",
    "BrakeConfig",
    "CheckpointConfig",
    "CommandConfig",
    "Config",
    "ConfigError",
    "DataWorks",
    "DatabaseConfig",
    "DiscoveryRule",
    "DoctorConfig",
    "FullLoadConfig",
    "HookConfig",
    "JobConfig",
    "Nodes",
    "PositionConfig",
    "ReceiverConfig",
    "RepairConfig",
    "SenderConfig",
    "SocketConfig",
    "StreamConfig",
    "VaultConfig",
    "WatermarkConfig",
    "load",
    "validate",
]
