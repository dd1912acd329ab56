"""Tables of messages, outcomes or satellites, as CSV, Parquet or xlsx."""
