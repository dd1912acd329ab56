"""The queue as `beacon score` and the Python interface give it."""

from dataclasses import dataclass

import pandas as pd

from beacon_core.triage.columns import PUBLIC_COLUMNS
from beacon_core.triage.queue import Ranking, numbered
from beacon_core.words import counted


@dataclass(frozen=True)
class Listing:
    """`queue` has PUBLIC_COLUMNS. `notes` say what it holds, and `warnings` why not to trust it."""

    queue: pd.DataFrame
    notes: list[str]
    warnings: list[str]


def list_queue(ranking: Ranking, as_of: pd.Timestamp | None) -> Listing:
    """With a time, events that are over by then are left out. One without a TCA never is."""
    forecast, ranked = ranking.forecast, ranking.queue
    queue = ranked if as_of is None else numbered(ranked[~((ranked["ends"] < as_of) & ranked["tca"].notna())])
    histories = forecast.histories
    absent = {
        "no message at this horizon": histories.left_out,
        "past TCA": len(ranked) - len(queue),
        "no message yet": histories.timeline.event_count - len(ranked) - histories.left_out,
    }
    notes = []
    for model in forecast.models:
        events, rate = int((queue["question"] == model.question).sum()), ranking.settings.base_rate_for(model.card)
        notes.append(
            f"{counted(events, 'event')} ranked by model {model.name}, assuming a base rate of {rate:.2%}. "
            f"Its probability is the chance of {model.card.chance_of}."
        )
    if needing := int(queue["needs_data"].sum()):
        notes.append(f"Needs data: {counted(needing, 'event')} with no usable Pc, listed last as unscored.")
    notes += [f"Not listed: {counted(count, 'event')}, {why}." for why, count in absent.items() if count]
    if queue["simulated"].any():
        notes.append("This queue holds simulated traffic.")
    warnings = list(forecast.warnings)
    if as_of is not None and queue["tca"].isna().any():
        warnings.append("some messages have no absolute times, so the as-of time does not apply to them.")
    return Listing(queue[PUBLIC_COLUMNS], notes, warnings)
