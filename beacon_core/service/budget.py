"""Replay the review budget, on a model's stored tests or on the user's own finished events. Each step is cached."""

from dataclasses import replace
from functools import lru_cache

from beacon_core.errors import BeaconError
from beacon_core.model.bundle import Bundle, Model
from beacon_core.policy import daily_scores
from beacon_core.policy.budget_replay import BudgetReplay, replay_budgets, why_too_late
from beacon_core.policy.daily_scores import DailyScores
from beacon_core.service.jobs import shared_cache
from beacon_core.service.past_events import PastEvents
from beacon_core.triage.settings import Settings

stored_scores = lru_cache(maxsize=4)(daily_scores.read_daily_scores)


def describe_missing_scores(bundle: Bundle) -> str:
    return f"Model {bundle.name} has no stored day-by-day test. To get one, train it again with 1 split or more."


@shared_cache(2)
def own_scores(past: PastEvents, model: Model, settings: Settings, always_draw: bool = False) -> DailyScores:
    """Score the user's events on each morning. Dated ones keep their calendar, unless `always_draw`."""
    labelled = past.labelled(model.target, model.card.threshold)
    events, positives = labelled.finished
    if not 0 < positives < events:
        raise BeaconError(
            f"A replay needs finished events of both kinds, and {positives:,} of the {events:,} here are "
            f"{model.target.positive}. To be finished, an event needs {model.target.needs}."
        )
    if daily_scores.is_dated(labelled) and not always_draw:
        return daily_scores.score_own_calendar(labelled, model, settings)
    return daily_scores.score_for_drawing(labelled, model, settings)


def nearest_deadline(scores: DailyScores, settings: Settings) -> tuple[Settings, str]:
    """Return the settings with a deadline that the data can show, and a sentence if that is not the team's."""
    if not (reason := why_too_late(scores, settings.deadline_hours)):
        return settings, ""
    hours = 24 * scores.nearest_days
    return replace(settings, deadline_hours=hours), f"{reason} This is for {hours:g} h."


@shared_cache(16)
def replay(
    scores: DailyScores, model: Model | Bundle, settings: Settings, events_a_day: int, budgets: tuple[int, ...] = ()
) -> BudgetReplay:
    """Return `replay_budgets`, at the base rate that the team assumes with the model."""
    base_rate = settings.base_rate_for(model)
    return replay_budgets(scores, model.card, settings, base_rate=base_rate, events_a_day=events_a_day, budgets=budgets)
