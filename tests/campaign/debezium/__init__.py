"""Debezium, Kafka Connect, a schema registry and Spring Kafka, all real.

See docs/contributing/compatibility.md.
"""
