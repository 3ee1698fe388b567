"""Reads whole topics once, and reports the gaps that the ledger finds in them."""
