"""The report of incidents, made from the archive of gaps and audit entries."""
