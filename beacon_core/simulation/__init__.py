"""Simulated data, for the demo, the tests and the leakage page.

`traffic` generates CDMs with realistic tracking errors. `demo` fixes the events that ship with the app, and writes CDMs
as text. `video` is an unrelated table, which shows split leakage in another field.
"""
