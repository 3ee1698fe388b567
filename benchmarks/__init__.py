"""The real sidecar against Apache Kafka. See docs/contributing/benchmarks.md."""
