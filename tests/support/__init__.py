"""Real servers and clients for the tests, all on loopback and with temporary data."""
