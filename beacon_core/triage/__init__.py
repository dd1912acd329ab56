"""Pure rules: histories, changes, flags, the order, the budget, decisions, alarms and the handover."""
