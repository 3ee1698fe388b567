"""Proves that a row never reached Kafka, from the counts of its transaction."""
