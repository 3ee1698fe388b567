"""The HTTP routes. They read the latest status and send commands, and never talk to Kafka."""
