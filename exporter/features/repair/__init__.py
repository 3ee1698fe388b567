"""Repairs gaps: by a replay from the vault or a resend, and by moving offsets to the copies."""
