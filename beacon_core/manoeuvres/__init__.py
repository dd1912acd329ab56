"""Collision avoidance burns.

`plan` has the burns on record, and `inclusion` says which messages already include them. From those, `effect` gives
each event's Pc with the plan, which all of BEACON reads, and `verdict` says what to do about it. `search` finds one
burn for a satellite's reds, among those that its `trade_space` allows. `brief` and `record` are what is handed on.
"""
