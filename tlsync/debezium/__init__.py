"""Debezium's JSON events: the envelope, CloudEvents, flattened rows and transaction boundaries."""

from tlsync.debezium.decoder import decode, skim

__all__ = ["decode", "skim"]
