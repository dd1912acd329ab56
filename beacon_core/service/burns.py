"""Record a burn, a new stage of it, or an ephemeris that includes it, with the decisions that go with that."""

from collections.abc import Collection
from dataclasses import replace

import pandas as pd

from beacon_core.errors import BeaconError, WriteConflictError
from beacon_core.manoeuvres.brief import burn_of_event
from beacon_core.manoeuvres.limits import MAX_BURNS_AHEAD, BurnLimits, check_burn, check_ephemerides
from beacon_core.manoeuvres.plan import Burn, Burns, not_dropped, satellites_of
from beacon_core.manoeuvres.search import TrialBurn
from beacon_core.manoeuvres.trade_space import TradeSpace
from beacon_core.manoeuvres.verdict import name_events
from beacon_core.schema import TIME_DTYPE
from beacon_core.service.decisions import author, burn_entries, checked_decisions, current_queue, on_screen
from beacon_core.service.manoeuvres import open_trade_space
from beacon_core.service.queue import Queue
from beacon_core.triage.decisions import PlanEffect, Stage, Status


def record_burn(
    queue: Queue, trade_space: TradeSpace, seen: pd.DataFrame, changed: Burns, decided: Collection[str], note: str
) -> int:
    """Add or change burns in one write, and return 0 if that said nothing new.

    The events in `decided` become manoeuvred by the last of the burns, or watched if that is dropped. One that gets no
    note keeps the note that it has. `seen` is `on_screen` of the satellite's events when the author began. Nothing is
    written if the plan has changed since, or now leaves a red that `trade_space` did not show.
    """
    author(queue, note)
    events, after, burn = trade_space.events, trade_space.after(*changed), changed[-1]
    _check_changes(queue, trade_space, after, changed)
    _refuse_unseen_reds(queue, after, changed)

    is_decided = events["event_id"].isin(decided)
    status = Status.WATCH if burn.stage is Stage.DROPPED else Status.MANOEUVRED
    shown = on_screen(queue, events[is_decided])
    decisions = checked_decisions(queue, shown, seen[seen["event_id"].isin(decided)], status, note).assign(
        burn=burn.key,
        stage=burn.stage.value,
        mover=burn.satellite,
        burn_at=pd.Series(burn.at, shown.index, TIME_DTYPE),
        dv_m_s=burn.dv_m_s,
        accepted_plan="",
        pc_with_plan=after.events["pc_with_plan"][is_decided],
    )
    return queue.context.store.decisions.append(decisions, burn_entries(queue, changed, seen, note))


def changes_for_event(
    trade_space: TradeSpace, event: pd.Series, stage: Stage | None, trial: TrialBurn | None, ephemerides: list[str]
) -> Burns:
    """Return the changes that `beacon decide` asks for.

    With a time and a size, that is a burn in place of any that is ahead for this event. Without, it is the event's burn
    on record, or else one whose time and size are not known.
    """
    event_id, dropped = event["event_id"], list[Burn]()
    burn = burn_of_event(trade_space, event)
    if burn is not None and not (burn.is_ahead or event_id in burn.events):
        burn = None
    if trial is not None:
        is_replaced = burn is not None and burn in trade_space.own_burns_ahead and event_id in burn.events
        *dropped, burn = replace(trade_space, replaced=burn if is_replaced else None).as_burns(trial, {event_id})
    elif burn is None:
        burn = trade_space.burn_for(trade_space.satellite, None, None, {event_id})
    if stage is Stage.DROPPED and burn.key not in {each.key for each in trade_space.plan if event_id in each.events}:
        raise BeaconError("This event has no such burn on record to drop.")
    burn = replace(burn.at_stage(stage or burn.stage, trade_space.now), events=burn.events | {event_id})
    for name in ephemerides:
        burn = trade_space.with_ephemeris(burn, name)
    return (burn,) if stage is Stage.DROPPED else (*dropped, burn)


def _check_changes(queue: Queue, before: TradeSpace, after: TradeSpace, changed: Burns) -> None:
    """Raise if a burn is new, has a new stage or is meant for another event, and cannot be so."""
    on_record = {burn.key: burn for burn in before.plan}
    for burn in not_dropped(changed):
        check_ephemerides(burn)
        old = on_record.get(burn.key)
        new_events = before.events[before.events["event_id"].isin(burn.events - (old.events if old else set()))]
        if old is None or old.stage is not burn.stage or len(new_events):
            # Nothing is known of what another operator's satellite can do.
            limits = before.limits if burn.satellite == before.satellite else BurnLimits()
            check_burn(burn, new_events, limits, queue.now)
    if len(after.own_burns_ahead) > max(len(before.own_burns_ahead), MAX_BURNS_AHEAD):
        raise BeaconError(f"A satellite has at most {MAX_BURNS_AHEAD} burns ahead. Mark one flown, or drop it.")


def _refuse_unseen_reds(queue: Queue, shown: TradeSpace, changed: Burns) -> None:
    """Raise if a message has come since the verdict was shown, by which the changed plan leaves another red."""
    current = current_queue(queue)
    table = current.table()
    own = table[satellites_of(table, "t") == shown.satellite]
    if current.source is queue.source or own.empty or changed[-1].stage is Stage.DROPPED:
        return
    events = open_trade_space(current, own.iloc[0]).after(*changed).events
    was_red = events["event_id"].isin(shown.events["event_id"][shown.events["plan_effect"] == PlanEffect.RED])
    if len(unseen := events[(events["plan_effect"] == PlanEffect.RED) & ~was_red]):
        raise WriteConflictError(
            f"Not recorded. By a message that has just come, {name_events(unseen)} is red with the plan. "
            "Look at it again first."
        )
