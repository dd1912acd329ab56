"""Messages to events: identity, copies, series, BEACON's own Pc, which Pc stands, and the fleet."""
