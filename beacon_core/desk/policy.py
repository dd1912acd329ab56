"""Policies replayed on the past of what lies on the desk, and the monthly review."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, reduce

import numpy as np
import pandas as pd

from beacon_core.desk.datasets import DataKind, Dataset, with_3d_checks
from beacon_core.desk.desk import Desk
from beacon_core.desk.record import Past
from beacon_core.desk.work import shared_cache
from beacon_core.events.pc_3d import is_unchecked
from beacon_core.events.standing import Bands, Standing
from beacon_core.simulation.demo import DEMO_START
from beacon_core.triage.forecast import COLUMNS_READ
from beacon_core.triage.history import Moment, build_histories
from beacon_core.triage.monthly_review import MonthlyReview, review_events
from beacon_core.triage.policy import Policy, Replay, replay_events
from beacon_core.triage.settings import Settings


def present_policy(settings: Settings, satellite_number: str = "") -> Policy:
    """Return the team's red limit and deadline, or those of one satellite of the fleet."""
    own = next((each for each in settings.fleet if each.number == satellite_number), None)
    return Policy(
        own.red_pc if own and own.red_pc else settings.red_pc,
        float(settings.deadline_hours if own is None or own.deadline_hours is None else own.deadline_hours),
    )


def with_present(values: Sequence[float], present: float) -> tuple[float, ...]:
    return tuple(sorted({*values, present}))


@shared_cache(2)
def replay_past(past: Past, bands: Bands, commit_hours: tuple[float, ...]) -> Replay:
    """Return how each finished event stood at each commit time. Only the Pcs that could stand are checked in 3D."""
    data = past.data
    if is_unchecked(data.messages).any():
        timeline = Standing(data.messages, data.feed, bands)
        wanted = (timeline.could_stand(timeline.days >= hours / 24) for hours in (0, *commit_hours))
        data = with_3d_checks(data, reduce(np.logical_or, wanted))
    at_tca = build_histories(data.messages, Moment(horizon="0", bands=bands), data.feed)
    return replay_events(
        at_tca, commit_hours, now=past.until, outcomes=data.loaded.outcomes, manoeuvred=past.manoeuvred
    )


def reds_calmed(desk: Desk, red_pc: float) -> int:
    """Count the workspace's open reds that would be red no longer at that limit."""
    if red_pc <= desk.settings.red_pc:
        return 0
    now, bands = desk.clock.real(), desk.settings.bands
    events = _standing(desk.workspace(now, columns=COLUMNS_READ), Moment(now.ceil("min"), live=True, bands=bands))
    before, after = (each.red_risk(events) for each in (bands, replace(bands, red_pc=red_pc)))
    return int(
        ((events["standing_risk"] >= before) & (events["standing_risk"] < after) & ~(events["ends"] < now)).sum()
    )


@shared_cache(1)
def _standing(data: Dataset, moment: Moment) -> pd.DataFrame:
    return build_histories(data.messages, moment, data.feed).events


def monthly_review(desk: Desk, past: Past) -> MonthlyReview:
    data = desk.workspace(columns=COLUMNS_READ) if past.data.kind is DataKind.WORKSPACE else past.data
    return _review(desk, data, desk.now(data.kind).floor("min"), desk.store.revision())


@lru_cache(maxsize=1)
def _review(desk: Desk, data: Dataset, now: pd.Timestamp, revision: object) -> MonthlyReview:
    """`revision` stands for the store's decisions."""
    decisions = desk.decisions(data)
    if desk.clock.set_to is not None or data.kind is DataKind.DEMO:
        decisions = decisions[decisions["decided_at"] <= now]
    histories = build_histories(data.messages, Moment(desk.now(data.kind), bands=desk.settings.bands), data.feed)
    return review_events(histories, decisions, desk.settings, now, DEMO_START if data.kind is DataKind.DEMO else None)
