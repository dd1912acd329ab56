"""The ranked queue, and ways to narrow it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from beacon_core.model.order import must_see_rules, served_places
from beacon_core.triage import columns
from beacon_core.triage.flags import Flag, as_bits, flag_words
from beacon_core.triage.forecast import Forecast
from beacon_core.triage.settings import Settings

ORDERS = {"model": "probability", "current risk": "risk", "uncertainty": "uncertainty"}


@dataclass(frozen=True, eq=False)
class Ranking:
    """`queue` has columns.RANKED, in the served order."""

    forecast: Forecast
    settings: Settings
    base_rate: float
    queue: pd.DataFrame


def rank_events(forecast: Forecast, settings: Settings, order: str = "model") -> Ranking:
    model, events = forecast.model, forecast.events
    base_rate = settings.base_rate_for(model.card)
    probability, uncertainty = model.predictor.summarise(forecast.members, base_rate)
    standing, mildest, usable = (events[name].to_numpy() for name in ("standing_risk", "mildest_risk", "usable"))
    in_force = settings.risk_in_force(standing, usable)
    rule = must_see_rules(
        standing, usable, np.isfinite(probability), red_risk=settings.red_risk, threshold=model.card.threshold
    )
    queue = events.assign(
        risk=np.where(np.isfinite(in_force), in_force, events["message_risk"]),
        probability=probability,
        uncertainty=uncertainty,
        pc=10.0**in_force,
        band=pd.array(settings.band(in_force), dtype="str"),
        worst_band=pd.array(settings.band(events["peak_risk"].to_numpy()), dtype="str"),
        rule=pd.array(rule, dtype="str"),
        raised=events["raised"] | as_bits({Flag.DISAGREE: settings.severity(mildest) != settings.severity(standing)}),
    )
    queue["flags"] = flag_words(queue, model.card.domain)
    soonest = ((events["tca"] - events["tca"].min()) / pd.Timedelta(days=1)).fillna(events["time_to_tca"]).to_numpy()
    places = served_places(rule != "", soonest, queue[ORDERS[order]].to_numpy(), queue["risk"].to_numpy())
    queue = numbered(queue.iloc[np.argsort(places, kind="stable")])
    return Ranking(forecast, settings, base_rate, columns.declared(queue, columns.RANKED))


def numbered(queue: pd.DataFrame) -> pd.DataFrame:
    return queue.reset_index(drop=True).assign(rank=np.arange(1, len(queue) + 1))


def objects(queue: pd.DataFrame) -> pd.Series:
    """Target / chaser; empty where the data names neither."""
    chaser = queue["c_name"].mask(queue["c_name"] == "", queue["c_id"])
    return (queue["satellite"] + " / " + chaser).where(chaser != "", "")


def of_satellites(queue: pd.DataFrame, chosen: list[str]) -> pd.DataFrame:
    """The events that involve a chosen satellite, as either object."""
    return queue[queue["satellite"].isin(chosen) | queue["c_name"].isin(chosen)] if chosen else queue


def with_status(queue: pd.DataFrame, statuses: list[str]) -> pd.DataFrame:
    return queue[queue["status"].isin(statuses)] if statuses else queue


def search(queue: pd.DataFrame, text: str) -> pd.DataFrame:
    if not text.strip():
        return queue
    searched = ("event_id", "t_name", "c_name", "t_id", "c_id", "flags")
    return queue[np.any([queue[name].str.contains(text.strip(), case=False, regex=False) for name in searched], axis=0)]
