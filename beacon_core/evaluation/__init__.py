"""How far the ranking can be trusted: metrics, the repeated study, leakage and the evidence files."""
