"""Real servers and clients for the tests, all on loopback and with temporary data."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
