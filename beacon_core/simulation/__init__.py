"""Simulated data, for the demo, the tests and the leakage page.

`traffic` generates CDMs, with the errors that `tracking` models, and `kvn` writes them as text. `demo` fixes the
traffic that ships with the app. `video` is an unrelated table, which shows split leakage in another field.
"""
