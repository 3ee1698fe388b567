"""Reads Kafka, and tells the ledger. Nothing here writes to a cluster."""
