"""The workspace's SQLite file, and nothing else."""
