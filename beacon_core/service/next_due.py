"""Say when a queue with nothing left to do will next have something."""

import pandas as pd

from beacon_core.formatting import format_count, format_duration, format_time
from beacon_core.service.queue import Queue
from beacon_core.triage.budget import View, views
from beacon_core.triage.decisions import recall_times, start_of_day
from beacon_core.triage.handover import LIKELY
from beacon_core.triage.queue import event_labels


def describe_next_due(queue: Queue, table: pd.DataFrame) -> str:
    """Say that nothing is left, what is due next, and what the budget leaves out. `table` has columns.REVIEWED."""
    listed_in = views(table)
    sentences = ["Nothing is left to do.", _next_due(queue, table)]
    if likely := int(((listed_in == View.BEYOND_BUDGET) & (table["probability"] >= LIKELY)).sum()):
        sentences.append(
            f"The budget leaves out {format_count(likely, 'event')} with a chance of {LIKELY:.0%} or more."
        )
    if unknown := int((listed_in == View.NEEDS_DATA).sum()):
        sentences.append(f"The risk of {format_count(unknown, 'event')} is not known; see Needs data.")
    return " ".join(sentences)


def _next_due(queue: Queue, table: pd.DataFrame) -> str:
    """Return a sentence on the first of: an event that comes back, a burn, and a new day's budget."""
    now, day = queue.now, pd.Timedelta(days=1)
    due = [(burn.at, f"the burn of {burn.satellite_name or burn.satellite}") for burn in queue.burns if burn.is_ahead]
    if queue.as_of is not None:
        recalls = recall_times(table, now, queue.settings)
        due += zip(recalls, "a second look at " + event_labels(table.loc[recalls.index]), strict=True)
        if (views(table) == View.BEYOND_BUDGET).any():
            due.append((start_of_day(now, queue.settings) + day, "the next day's budget"))
    ahead = [(time, what) for time, what in due if time is not None and time > now]
    if not ahead:
        return "Nothing is due until a new message comes."
    time, what = min(ahead)
    return f"Next is {what}, at {format_time(time)}, in {format_duration((time - now) / day)}."
