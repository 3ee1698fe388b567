"""Finds the settings and habits that will lose data. It reads Kafka, and changes nothing."""
