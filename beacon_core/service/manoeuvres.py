"""Open a satellite's trade space from a queue, and size burns for one event without a queue."""

from dataclasses import replace

import numpy as np
import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.events.pc_3d import with_3d_pc
from beacon_core.manoeuvres.burn_grid import burn_grid
from beacon_core.manoeuvres.effect import apply_plan, has_states
from beacon_core.manoeuvres.limits import BurnLimits
from beacon_core.manoeuvres.plan import burns_of, events_of, not_dropped, read_burns, satellites_of, with_changes
from beacon_core.manoeuvres.trade_space import TradeSpace
from beacon_core.service.context import Context
from beacon_core.service.event import assess
from beacon_core.service.queue import Queue
from beacon_core.triage.assessment import Advice, Mobility, mobilities
from beacon_core.triage.decisions import Stage
from beacon_core.triage.timelines import Moment, Timelines, build_timelines


def open_trade_space(queue: Queue, event: pd.Series, horizon: str = "latest", side: str = "t") -> TradeSpace:
    """Return the trade space of an event's primary or, if `side` is "c", its secondary.

    It has that object's open events, and this one even if it is over. Without a clock, the time is that of the event's
    newest message.
    """
    table = queue.table(horizon, with_past=True)
    is_this = table["event_id"] == event["event_id"]
    satellite = satellites_of(table[is_this], side).iloc[0]
    is_timed = queue.as_of is not None and not queue.all_past and horizon == "latest"
    now = queue.now if is_timed else event["tca"] - pd.Timedelta(days=event["time_to_tca"])
    events = table[is_this | (events_of(table, [satellite]) & (table["ends"] >= now))].reset_index(drop=True)
    timelines = queue.timelines(sorted(events["event_id"]), horizon)
    burns = burns_of(queue.burns, events)
    other_movers = {burn.satellite for burn in not_dropped(burns)} - {satellite}
    is_elsewhere = events_of(table, other_movers) & ~table["past"] & ~table["event_id"].isin(events["event_id"])
    space = TradeSpace(
        satellite=satellite,
        name=event["satellite" if side == "t" else "secondary"] or f"the {satellite}",
        events=events,
        timelines=timelines,
        burns=burns,
        elsewhere=table[is_elsewhere],
        now=now,
        settings=queue.settings,
        limits=BurnLimits.of(satellite, queue.settings, can_manoeuvre=_can_manoeuvre(timelines, satellite)),
    )
    if space.reds.empty:
        return space
    first_red = space.reds.iloc[0]
    situation = assess(queue, first_red, horizon).situation
    if len(situation.schedule.days) == 0 or pd.isna(first_red["tca"]):
        return space
    next_message = first_red["tca"] - pd.Timedelta(days=situation.schedule.days[0])
    return replace(space, next_message=next_message, should_wait=situation.advice is Advice.WAIT)


def one_event(context: Context, messages: pd.DataFrame, name: str | None) -> Timelines:
    """Return the timelines of the event with that id or alias, or of the only event."""
    stored = context.store.find_event(name) if name else None
    event_id, ids = stored.event_id if stored else name, messages["event_id"].unique().tolist()
    if (event_id is None and len(ids) > 1) or (event_id is not None and event_id not in ids):
        problem = f"There are {len(ids):,} events" if event_id is None else f"There is no event {event_id}"
        raise BeaconError(f"{problem}. Name one with --event, such as {', '.join(ids[:3])}.")
    messages = with_3d_pc(messages[messages["event_id"] == (event_id or ids[0])].reset_index(drop=True))
    return build_timelines(messages, Moment(bands=context.settings.bands))


def size_burns(
    context: Context, timelines: Timelines, hours: list[float] | None, dv_m_s: list[float] | None
) -> tuple[pd.DataFrame, list[str]]:
    """Return `burn_grid` for one event, and warnings about it.

    Each burn is added to the plan as `beacon decide` would add it: in place of one that is ahead for this event.
    """
    events, now = timelines.events, context.now()
    event, satellite = events.iloc[0], satellites_of(events, "t").iloc[0]
    burns = burns_of(read_burns(*context.store.decisions.read_burns(), events), events)
    own = [burn for burn in not_dropped(burns) if burn.satellite == satellite and event["event_id"] in burn.events]
    replaced = [burn for burn in own if burn.is_ahead][:1]
    burns = with_changes(burns, tuple(burn.at_stage(Stage.DROPPED, now) for burn in replaced))
    readings = apply_plan(timelines, burns, now)
    if readings.table["radius_m"].isna().all():
        why = readings.table["obstacle"].iloc[0] if len(readings.table) else "only another burn has been screened"
        advice = " Give one with --radius." if has_states(timelines.governing_messages())[0] else ""
        raise BeaconError(f"No burn can be sized for event {event['event_id']}: {why}.{advice}")

    limits = BurnLimits.of(satellite, context.settings, can_manoeuvre=_can_manoeuvre(timelines, satellite))
    spans = 24 * float(event["time_to_tca"]), (event["tca"] - now) / pd.Timedelta(hours=1)
    safe_pc = float(context.settings.safe_pcs(context.settings.bands.red_risk(events))[0])
    grid = burn_grid(readings, limits, safe_pc, min((span for span in spans if span > 0), default=24.0), hours, dv_m_s)

    warnings = [f"{burn}. The burns listed take its place." for burn in replaced]
    warnings += [f"{burn}. The burns listed come on top of it." for burn in not_dropped(burns)]
    obstacles = set(readings.table["obstacle"]) - {""}
    warnings += [f"The queue would not take a burn to clear this event, as {why}." for why in sorted(obstacles)]
    if not limits.can_manoeuvre:
        warnings.append("The satellite cannot manoeuvre.")
    elif grid.empty:
        warnings.append("The satellite's lead time leaves no time for a burn. To see one all the same, give --hours.")
    return grid, warnings


def _can_manoeuvre(timelines: Timelines, satellite: str) -> bool:
    """Tell whether a satellite may be able to burn. Of its events that say, the one with the newest message decides."""
    events = timelines.events.sort_values("newest_created")
    first, second = (events["event_id"].map(mobilities(timelines.messages[timelines.known], side)) for side in "tc")
    said = np.where(satellites_of(events, "t") == satellite, first, second)
    return [Mobility.UNKNOWN, *said[said != Mobility.UNKNOWN]][-1] is not Mobility.CANNOT
