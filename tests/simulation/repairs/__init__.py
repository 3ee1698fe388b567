"""Seeded histories of losses and repairs, with the real vault, ledger and procedure."""
