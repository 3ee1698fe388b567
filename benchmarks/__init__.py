"""The real sidecar against Apache Kafka. docs/benchmarks.md has the method and the figures."""
