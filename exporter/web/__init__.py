"""The routes. They read the latest snapshot, and never talk to Kafka."""
