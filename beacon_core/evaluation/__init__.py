"""Measure how far a model's ranking and chances can be trusted.

`study` scores events that the model has not seen, using `held_out` and `metrics`, and returns an `evidence.Evidence`.
`budget` and `reliability` analyse it, and `wording` turns it into sentences and tables. `track_record` does
the same for the user's own finished events.
"""
