"""The parts of the evidence pages."""
