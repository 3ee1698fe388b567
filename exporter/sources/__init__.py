"""Reads Kafka and databases, and submits events to the engine. Nothing here writes to them."""
