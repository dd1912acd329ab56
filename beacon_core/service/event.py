"""One event of a queue: find it, assess it for a decision, and tell how it ended."""

import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.manoeuvres.plan import burns_of, events_of, not_dropped
from beacon_core.manoeuvres.verdict import Verdict, judge_plan
from beacon_core.model.labels import label_events, label_summaries
from beacon_core.model.model_set import Models
from beacon_core.model.target import PUBLISHED_FROM_RISK, PredictionTarget
from beacon_core.schema import DEFAULT_THRESHOLD, is_summary, texts
from beacon_core.service.jobs import shared_cache
from beacon_core.service.queue import Queue
from beacon_core.service.sources import Dataset
from beacon_core.triage.assessment import Advice, Assessment, Situation, expected_messages, mobilities
from beacon_core.triage.columns import MESSAGE_COLUMNS
from beacon_core.triage.decisions import PlanEffect, Stage
from beacon_core.triage.event_detail import EventDetail, build_event_detail, endings
from beacon_core.triage.settings import Band

_DAY = pd.Timedelta(days=1)


def find_event(queue: Queue, name: str) -> pd.DataFrame:
    """Return an event's row of the queue, as a table. `name` may be an id that it had before a join."""
    stored = queue.context.store.find_event(name)
    table = queue.table(with_past=True)
    row = table[table["event_id"] == (stored.event_id if stored else name)]
    if row.empty:
        some = f" The first in the queue: {', '.join(table['event_id'][:3])}." if len(table) else ""
        raise BeaconError(f"There is no event {name} in {queue.source} at this time.{some}")
    return row


def event_detail(queue: Queue, event: pd.Series, horizon: str) -> EventDetail:
    """Return the messages and the forecast behind a row of the queue."""
    timelines = queue.timelines([event["event_id"]], horizon)
    if timelines.events.empty:
        raise BeaconError(f"Event {event['event_id']} has just been undone or joined with another. Reload the page.")
    return build_event_detail(timelines, queue.models.for_event(event), event["base_rate"], event["red_risk"])


def assess(queue: Queue, event: pd.Series, horizon: str = "latest") -> Assessment:
    """Return all that a decision on a row of the queue needs. Without a clock, the time is its newest message's."""
    detail, settings = event_detail(queue, event, horizon), queue.settings.for_event(event)
    is_timed = queue.as_of is not None and not queue.all_past and horizon == "latest" and pd.notna(event["tca"])
    if is_timed:
        # Providers disagree on TCA. Count to the one that is shown, but it is over only when all say so.
        now = queue.now
        now_days = min((event["ends"] - now) / _DAY, max((event["tca"] - now) / _DAY, 0))
    else:
        now_days = float(event["time_to_tca"])
        now = event["tca"] - pd.Timedelta(days=now_days)
    messages, deadline_days = detail.messages, settings.limits.deadline_days
    own_series = messages[texts(messages, "series") == detail.governing["series"].iloc[0]]
    situation = Situation(
        event,
        now_days,
        deadline_days,
        schedule=expected_messages(own_series["time_to_tca"].to_numpy(), now_days, deadline_days),
        mobility=(mobilities(messages, "t").iloc[0], mobilities(messages, "c").iloc[0]),
        is_history=queue.all_past,
        verdict=_verdict(queue, event, horizon),
    )
    return Assessment(
        detail=detail,
        situation=situation,
        settings=settings,
        models=queue.models,
        now=now,
        is_timed=is_timed,
        all_events=queue.table(horizon, with_past=True),
    )


def _verdict(queue: Queue, event: pd.Series, horizon: str) -> Verdict | None:
    """Return the verdict on the plan, if the advice on an event depends on it."""
    effect, stage, is_red = event["plan_effect"], event["burn_stage"], event["band"] == Band.RED
    has_own_burn = stage != "" and (stage != Stage.FLOWN or is_red or event["recalled"])
    if not (has_own_burn or effect == PlanEffect.RED or (is_red and effect == PlanEffect.CLEAR)):
        return None
    table = queue.table(horizon, with_past=True)
    is_this = table["event_id"] == event["event_id"]
    movers = {burn.satellite for burn in not_dropped(burns_of(queue.burns, table[is_this]))}
    events = table[is_this | (events_of(table, movers) & ~table["past"])]
    verdict = judge_plan(events, not_dropped(burns_of(queue.burns, events)), queue.now)
    if event["recalled"] and verdict.advice not in (Advice.CHECK_PLAN, Advice.CHANGE_PLAN):
        return Verdict(Advice.CHECK_PLAN, f"the event is back under review: {event['reason']}")
    return verdict


def all_endings(queue: Queue) -> pd.DataFrame:
    """Return by event id how each event of a queue ended, as `event_detail.endings` gives it."""
    return _cached_endings(queue.source.whole(MESSAGE_COLUMNS), queue.models, queue.context.clock.real().floor("h"))


def ending_of(queue: Queue, event_id: str) -> pd.Series:
    """Return how one event ended, as a row of `event_detail.endings`."""
    return _endings(queue.messages_of([event_id]), queue.models, queue.context.clock.real()).iloc[0]


def _endings(data: Dataset, models: Models, now: pd.Timestamp) -> pd.DataFrame:
    thresholds = {PredictionTarget.FINAL_RISK: DEFAULT_THRESHOLD, PredictionTarget.STILL_RED: PUBLISHED_FROM_RISK}
    thresholds |= {model.target: model.card.threshold for model in models.each}
    messages, outcomes, threshold = data.messages, data.loaded.outcomes, thresholds[PredictionTarget.FINAL_RISK]
    # An outcome that only says "high-risk" or not is of no use at another threshold.
    usable = outcomes[outcomes["final_risk"].notna() | (outcomes["threshold"] == threshold)]
    return endings(
        label_events(messages, usable, threshold, now=now),
        label_summaries(messages[is_summary(messages)], thresholds[PredictionTarget.STILL_RED], data.feed.until(now)),
    )


_cached_endings = shared_cache(2)(_endings)
