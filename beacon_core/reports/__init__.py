"""What BEACON writes for others: the `queue`, the `handover` and an event's `brief`. `files` has the formats."""
