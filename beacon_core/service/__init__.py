"""The use cases: what one user does with one workspace at one time.

Pages and commands change data only through here. Start with `context`, then read `sources` and `queue`.
"""
