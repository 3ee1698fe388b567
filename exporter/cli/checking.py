"""Checks a configuration without running it."""

from pathlib import Path

from exporter import config


def load_checked(file: Path) -> config.Config:
    """Load the file, and check all that `run` checks at its start. Raises ConfigError."""
    # Imported here, so that the other commands start quickly.
    from exporter.config.web import load_web_config
    from exporter.runtime.wiring import Wiring

    loaded = config.load(file)
    Wiring(loaded)
    load_web_config(loaded.web_config)
    return loaded
