"""Pure rules: changes, flags, the budget, decisions, alarms, the handover and the advice on one event."""
