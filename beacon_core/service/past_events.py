"""The use cases that look back at finished events.

`open_past` gives the `PastEvents` of a source. From those come a model's `track_record`, the replay of burn policies
(`replay_past`) and the `monthly_review` of the team's decisions. The slow steps are cached.
"""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, reduce

import numpy as np
import pandas as pd

from beacon_core.evaluation.track_record import (
    TrackRecord,
    decision_horizon,
    make_track_record,
    queue_warning,
    track_record_horizons,
)
from beacon_core.events.governing import Bands, GoverningTimeline
from beacon_core.events.pc_3d import needs_3d_check
from beacon_core.model.bundle import Model
from beacon_core.model.examples import Examples, build_examples
from beacon_core.model.labels import Labelled, label_for
from beacon_core.model.model_set import Models
from beacon_core.model.order import Limits
from beacon_core.model.target import PredictionTarget
from beacon_core.policy.monthly_review import MonthlyReview, red_events, review_events
from beacon_core.policy.replay import Policy, Replay, replay_events
from beacon_core.schema import is_simulated
from beacon_core.service.context import Context
from beacon_core.service.event_cache import Tables, cache_for, hash_by_event
from beacon_core.service.jobs import shared_cache
from beacon_core.service.sources import Dataset, MessageSource
from beacon_core.simulation.demo import DEMO_START
from beacon_core.triage.columns import MESSAGE_COLUMNS
from beacon_core.triage.settings import Settings
from beacon_core.triage.timelines import Moment, build_timelines


@dataclass(frozen=True)
class PastEvents:
    """A dataset's events up to a time. The `manoeuvred` ones have no outcome."""

    data: Dataset
    until: pd.Timestamp
    manoeuvred: frozenset[str]

    def horizons(self, model: Model) -> list[str]:
        """Return the horizons at which a model can be graded on these events, the nearest to TCA first."""
        return track_record_horizons(model, self.examples(model.target, model.card.threshold))

    def labelled(self, target: PredictionTarget, threshold: float) -> Labelled:
        return _labelled(self, target, threshold)

    def examples(self, target: PredictionTarget, threshold: float) -> Examples:
        return _examples(self, target, threshold)


def open_past(context: Context, source: MessageSource, columns: Collection[str] = MESSAGE_COLUMNS) -> PastEvents:
    """Return the events that can be graded. The source itself may hold only a workspace's open events."""
    until = _graded_until(context)
    return PastEvents(without_simulated(source.past(until, columns), source.simulated), until, context.manoeuvred())


def past_version(context: Context, source: MessageSource) -> Hashable:
    """Return a value that changes when an event ends or a past one changes, but not with a message for an open one."""
    return source.past_version(_graded_until(context))


@shared_cache(1)
def without_simulated(data: Dataset, all_are_simulated: bool) -> Dataset:
    """Return the real events, where there are both kinds. Simulated ones say nothing of a real model."""
    if all_are_simulated or not data.counts.simulated:
        return data
    return data.of_events(data.messages["event_id"][~is_simulated(data.messages)].unique())


def track_record(context: Context, past: PastEvents, model: Model, horizon: str) -> TrackRecord:
    """Return how a model did on past events at one horizon, under the team's limits and base rate."""
    return _record(past, model, horizon, context.settings.base_rate_for(model), context.settings.limits)


def record_warnings(context: Context, source: MessageSource, models: Models) -> list[str]:
    """Return a warning for each model whose track record on these events is poor."""
    if models.failure:
        return []
    past, found = open_past(context, source), []
    for model in models.each:
        if horizons := past.horizons(model):
            found.append(queue_warning(track_record(context, past, model, decision_horizon(horizons))))
    return list(filter(None, found))


def present_policy(settings: Settings, satellite_number: str = "") -> Policy:
    """Return the red limit and the deadline in the settings, or those of one satellite of the fleet."""
    red_pc, deadline_hours = settings.red_pc, settings.deadline_hours
    for satellite in settings.fleet:
        if satellite.number == satellite_number:
            red_pc = satellite.red_pc or red_pc
            deadline_hours = deadline_hours if satellite.deadline_hours is None else satellite.deadline_hours
    return Policy(red_pc, float(deadline_hours))


def describe_lead(settings: Settings, policy: Policy) -> str:
    """Return what making a policy the team's would do to the lead, or the lead to its deadline; empty if nothing."""
    any_event = pd.DataFrame({"t_id": [""], "c_id": [""]}, dtype="str")
    now, then = (
        replace(settings, fleet=(), deadline_hours=hours).own_limits(any_event).iloc[0]
        for hours in (settings.deadline_hours, policy.commit_hours)
    )
    if then["deadline_hours"] > policy.commit_hours:
        return f"The lead is {then['lead_hours']:g} h, so the deadline is {then['deadline_hours']:g} h before TCA."
    if then["lead_hours"] != now["lead_hours"]:
        return f"The lead from a decision to its burn goes from {now['lead_hours']:g} h to {then['lead_hours']:g} h."
    return ""


def with_present(values: Sequence[float], present: float) -> tuple[float, ...]:
    """Return a grid's sorted values, with the present policy's among them."""
    return tuple(sorted({*values, present}))


@shared_cache(2)
def replay_past(past: PastEvents, bands: Bands, commit_hours: tuple[float, ...]) -> Replay:
    """Return each finished event's Pc at each commit time. Only Pcs that could govern are checked in 3D."""
    data = past.data
    if needs_3d_check(data.messages).any():
        timeline = GoverningTimeline(data.messages, data.feed, bands)
        wanted = (timeline.could_govern(timeline.days >= hours / 24) for hours in (0, *commit_hours))
        data = data.with_3d_checks(reduce(np.logical_or, wanted))
    at_tca = build_timelines(data.messages, Moment(horizon="0", bands=bands), data.feed)
    outcomes = data.loaded.outcomes
    return replay_events(at_tca, commit_hours, now=past.until, outcomes=outcomes, manoeuvred=past.manoeuvred)


def count_reds_cleared(context: Context, red_pc: float) -> int:
    """Count the open reds that would no longer be red if the red limit were raised to this one."""
    if red_pc <= context.settings.red_pc:
        return 0
    # What is applied takes effect now, even if the page looks at an earlier time.
    context = replace(context, clock=replace(context.clock, set_to=None))
    now, bands = context.now(), context.settings.bands
    data = context.source(now).whole(MESSAGE_COLUMNS)
    events = _events_at(data, Moment(now.ceil("min"), live=context.clock.is_running, bands=bands))
    risk, is_over = events["governing_risk"], events["ends"] < now
    is_red_now = risk >= bands.red_risk(events)
    is_red_then = risk >= replace(bands, red_pc=red_pc).red_risk(events)
    return int((is_red_now & ~is_red_then & ~is_over).sum())


def monthly_review(context: Context, past: PastEvents) -> MonthlyReview:
    """Return how promptly reds were decided. In the team's workspace it covers the open events too."""
    source, now = context.source() if context.is_team else past.data, context.now()
    moment, decisions = Moment(now, bands=context.settings.bands), context.store.decisions.read()
    if not context.clock.is_running:
        decisions = decisions[decisions["decided_at"] <= now]

    def compute(ids: list[str]) -> Tables:
        data = source.of_events(ids, MESSAGE_COLUMNS)
        return (red_events(build_timelines(data.messages, moment, data.feed), decisions),)

    versions = source.versions(now)
    versions ^= hash_by_event(decisions.set_index("event_id"), versions.index)
    (reds,) = cache_for(source, red_events, moment.bands).refresh(versions, compute)
    return review_events(reds, decisions, context.settings, now, DEMO_START if context.is_demo else None)


def _graded_until(context: Context) -> pd.Timestamp:
    """Return the clock's time. A running clock counts whole hours, so that cached results last."""
    return min(context.now(), context.clock.real().floor("h"))


@lru_cache(maxsize=2)
def _labelled(past: PastEvents, target: PredictionTarget, threshold: float) -> Labelled:
    messages, outcomes = past.data.messages, past.data.loaded.outcomes
    return label_for(target, messages, outcomes, threshold, manoeuvred=past.manoeuvred, now=past.until)


@lru_cache(maxsize=2)
def _examples(past: PastEvents, target: PredictionTarget, threshold: float) -> Examples:
    return build_examples(past.labelled(target, threshold))


@lru_cache(maxsize=4)
def _record(past: PastEvents, model: Model, horizon: str, base_rate: float, limits: Limits) -> TrackRecord:
    return make_track_record(model, past.examples(model.target, model.card.threshold), horizon, base_rate, limits)


@shared_cache(1)
def _events_at(data: Dataset, moment: Moment) -> pd.DataFrame:
    return build_timelines(data.messages, moment, data.feed).events
