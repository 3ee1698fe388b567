"""Every metric, declared once, and the ways in which they leave the process."""
