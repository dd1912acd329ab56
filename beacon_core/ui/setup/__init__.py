"""The parts of the Data and Model pages."""
