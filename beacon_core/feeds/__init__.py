"""Where messages come from while nobody is looking: Space-Track."""
