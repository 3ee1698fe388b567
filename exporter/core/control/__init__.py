"""Stops, holds, acknowledgements and the audit log."""
