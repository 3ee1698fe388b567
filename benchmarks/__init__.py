"""The real sidecar against Apache Kafka, measured from outside. docs/benchmarks.md has the method."""
