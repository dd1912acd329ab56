"""How far the ranking can be trusted: metrics, the repeated study, backtests and the evidence files."""
