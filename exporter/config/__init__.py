"""The configuration file: its schema, and reading it."""

from exporter.config.brakes import BrakeConfig, CommandConfig
from exporter.config.datastreams import PositionConfig, SocketConfig
from exporter.config.document import ConfigError, validate
from exporter.config.jobs import DataWorks, FullLoadConfig, JobConfig, Nodes, WatermarkConfig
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
    "JobConfig",
    "Nodes",
    "PositionConfig",
    "ReceiverConfig",
    "SenderConfig",
    "SocketConfig",
    "StreamConfig",
    "WatermarkConfig",
    "load",
    "validate",
]
