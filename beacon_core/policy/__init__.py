"""Burn policies replayed on past events, and the monthly review of the team's decisions."""
