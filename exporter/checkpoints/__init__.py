"""Asks receivers and senders how far they have come."""
