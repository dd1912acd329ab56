"""The handover, the queue and any other table, as files."""
