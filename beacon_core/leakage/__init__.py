"""Show how data leakage inflates a model's score.

`experiment` compares splits on any rows that come in groups. `lab` runs it on conjunction messages, and `audit` on a
user's own table. `summaries` reports the results.
"""
