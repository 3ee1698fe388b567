"""What is known of one stream and its receivers. No I/O, no clock and no English: see ledger.py."""
