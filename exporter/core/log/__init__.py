"""What a topic has carried: a journal by partition and a chain by origin. Knows no receiver."""
