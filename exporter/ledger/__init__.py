"""What is known of a stream and its receivers. No I/O and no clock: events in, facts out."""
