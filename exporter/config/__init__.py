"""The configuration file: its schema, and reading it."""

from exporter.config.file import ConfigError, load, validate
from exporter.config.schema import Config

__all__ = ["Config", "ConfigError", "load", "validate"]
