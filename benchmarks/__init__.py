"""The real sidecar against Apache Kafka. docs/contributing/benchmarks.md has the method and the figures."""
