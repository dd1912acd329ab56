"""The queue as `beacon score` and the Python interface list it."""

from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from beacon_core.formatting import format_count
from beacon_core.model.order import describe_set_aside
from beacon_core.service.context import Context
from beacon_core.service.models import open_models, with_base_rate
from beacon_core.service.queue import Queue, open_queue
from beacon_core.service.sources import MessageSource
from beacon_core.triage.columns import PUBLIC_COLUMNS
from beacon_core.triage.queue import renumber


@dataclass(frozen=True)
class Listing:
    """The queue as a `table` of PUBLIC_COLUMNS, with `notes` on what it holds and `warnings` about its reliability."""

    table: pd.DataFrame
    notes: list[str]
    warnings: list[str]


def list_queue(
    context: Context,
    source: MessageSource,
    *,
    model: str | Path | None,
    horizon: str,
    base_rate: float | None,
    use_clock: bool,
) -> Listing:
    """Return the queue under a command's options. With the clock, events whose TCA has passed are left out."""
    models = open_models(model, source, context.settings)
    settings = with_base_rate(base_rate, context.settings, models, named=model is not None)
    queue = open_queue(replace(context, settings=settings), source, models, use_clock=use_clock)
    table = ranked = queue.all_events(horizon)
    warnings = list(filter(None, [models.failure, *queue.forecast(horizon).warnings]))
    if use_clock:
        table = renumber(ranked[~((ranked["ends"] < queue.now) & ranked["tca"].notna())])
        if table["tca"].isna().any():
            warnings.append("some messages have no absolute times, so the as-of time does not apply to them.")
    absent = queue.forecast(horizon).absent
    left_out = int(absent["left_out"].sum())
    not_listed = {
        "no message at this horizon": left_out,
        "past TCA": len(ranked) - len(table),
        "no message yet": len(absent) - len(ranked) - left_out,
    }
    return Listing(table[PUBLIC_COLUMNS], _notes(queue, table, not_listed), warnings + queue.future_warnings())


def _notes(queue: Queue, table: pd.DataFrame, not_listed: dict[str, int]) -> list[str]:
    notes = []
    for model, own in () if queue.models.failure else queue.models.event_masks(table):
        events, rate = int(own.sum()), queue.settings.base_rate_for(model)
        notes.append(
            f"{format_count(events, 'event')} ranked by model {model.name}, assuming a base rate of {rate:.2%}. "
            f"Its probability is the chance of {model.card.chance_of}."
        )
    if aside := int(table["set_aside"].sum()):
        notes.append(describe_set_aside(aside))
    if needing := int(table["needs_data"].sum()):
        notes.append(f"Needs data: {format_count(needing, 'event')} with no usable Pc, listed last as unscored.")
    notes += [f"Not listed: {format_count(count, 'event')}, {why}." for why, count in not_listed.items() if count]
    if table["simulated"].any():
        notes.append("This queue holds simulated traffic.")
    return notes
