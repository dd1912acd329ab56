"""How a naive split lies: the slider, the other leaks of conjunction data, and the audit of any table."""
