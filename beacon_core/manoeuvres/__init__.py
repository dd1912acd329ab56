"""Collision avoidance burns: the plan on record, its effect, the search for a burn, and the brief."""
