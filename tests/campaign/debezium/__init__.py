"""Debezium, Kafka Connect, a schema registry and Spring Kafka, all real. See docs/debezium.md."""
