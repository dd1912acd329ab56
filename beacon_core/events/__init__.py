"""Turn a table of messages into events, and decide which Pc governs each.

`assembly` builds the sorted message table. It groups messages into events (`identity`, `event_ids`), drops `duplicates`
and assigns each message to a `series`. `fleet` then applies the user's satellites, and `geometry` and `pc_3d` add
BEACON's own probabilities. `timeline` indexes the finished table, and `governing` applies the rules of `validation` to
it.

Throughout, a "risk" is log10 of a Pc. Side "t" is the target (the primary), and "c" the chaser (the secondary).
"""
