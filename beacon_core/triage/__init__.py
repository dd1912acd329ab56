"""The rules of triage. They work on tables in memory, and never use the store or the real time.

The queue is built in stages: `timelines`, `forecast`, `queue`, `decisions` and `budget`. `columns` declares what each
stage adds. The other modules read the result: for alarms, for the handover, and to explain one event.
"""
