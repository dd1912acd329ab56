"""The queue, its flags, decisions, the workspace and the handover."""
