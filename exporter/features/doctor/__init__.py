"""Finds the Kafka settings and the sending patterns that will lose data. It changes nothing."""
