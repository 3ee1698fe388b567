"""Puts a ledger's snapshot into words and into the public JSON, which all outputs read."""
