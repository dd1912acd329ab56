"""The burns of a period or a month, with their Pcs, for the handover and the monthly review."""

from collections.abc import Callable

import pandas as pd

from beacon_core.evaluation.track_record import month_of
from beacon_core.manoeuvres.effect import BURN_COLUMNS, pcs_with_plan
from beacon_core.manoeuvres.plan import read_burns
from beacon_core.manoeuvres.record import record_of_burns
from beacon_core.service.context import Context
from beacon_core.service.sources import MessageSource
from beacon_core.triage.columns import WITH_PLAN
from beacon_core.triage.decisions import Stage
from beacon_core.triage.handover import BurnRecord, Period
from beacon_core.triage.timelines import Moment, build_timelines


def burns_of_period(context: Context, source: MessageSource, moment: Moment, period: Period) -> BurnRecord:
    """Return the burns that were recorded or changed in a period, and those of the plan that are not before it."""

    def is_listed(entries: pd.DataFrame) -> pd.Series:
        return (entries["at"] >= period.since) | (
            (entries["burn_at"] >= period.since) & (entries["stage"] != Stage.DROPPED)
        )

    return _record(context, source, moment, is_listed)


def burns_of_month(context: Context, source: MessageSource, month: str | None) -> BurnRecord:
    """Return the burns of a month such as "2025-06", or all for None."""
    moment = Moment(context.now(), context.clock.is_running, bands=context.settings.bands)
    return _record(context, source, moment, lambda entries: _months(entries).map(lambda own: month in (None, own)))


def months_with_burns(context: Context) -> set[str]:
    return set(_months(context.store.decisions.read_burns()[0]))


def _months(entries: pd.DataFrame) -> pd.Series:
    """Return the month of each entry's burn or, if that has no time, of the entry."""
    return month_of(entries["burn_at"].fillna(entries["at"]))


def _record(
    context: Context, source: MessageSource, moment: Moment, is_listed: Callable[[pd.DataFrame], pd.Series]
) -> BurnRecord:
    """Return the record of the burns whose last entry `is_listed`. Their events are read even if they are over."""
    now, (entries, decisions) = context.now(), context.store.decisions.read_burns()
    entries, decisions = entries[entries["at"] <= now], decisions[decisions["decided_at"] <= now]
    last = entries.drop_duplicates("burn", keep="last")
    listed = set(last["burn"][is_listed(last).astype(bool)])
    if not listed:
        return record_of_burns((), decisions, pd.DataFrame(columns=list(WITH_PLAN)))
    data = source.of_events(set(decisions["event_id"][decisions["burn"].isin(listed)]), BURN_COLUMNS)
    timelines = build_timelines(data.messages, moment, data.feed)
    burns = read_burns(entries, decisions, timelines.events)
    chosen = tuple(burn for burn in burns if burn.key in listed)
    return record_of_burns(chosen, decisions, pcs_with_plan(timelines, burns, now))
