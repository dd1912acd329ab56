"""Frames, the encounter plane and collision probability, in NumPy and SciPy only."""
