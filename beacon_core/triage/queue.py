"""Rank the forecast events into the queue, and filter or search the result. `model.order` defines the order."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from beacon_core.events.validation import SEVERE_FLAGS, QualityFlag
from beacon_core.model.domain import WithheldReason
from beacon_core.model.order import (
    MUST_SEE,
    TIER_RULES,
    RankingInputs,
    Tier,
    is_below_floor,
    may_be_set_aside,
    must_see_risk,
    queue_order,
)
from beacon_core.model.predictor import mean_of_members
from beacon_core.model.target import PredictionTarget
from beacon_core.schema import seconds, with_columns
from beacon_core.triage import columns
from beacon_core.triage.flags import Flag, as_bits, describe_flags
from beacon_core.triage.forecast import Forecast
from beacon_core.triage.satellites import involving, link_passes, satellite_names, with_consistent_names
from beacon_core.triage.settings import Band, Settings

# The orders that a user can choose, and the column that each sorts by.
ORDERS = {"model": None, "Pc": "risk", "uncertainty": "uncertainty"}
# With any of these, a green Pc may not be the whole truth.
_NEVER_SET_ASIDE = Flag.UNDERSTATED | Flag.DOUBTFUL_2D | Flag.DILUTION | Flag.CANDIDATE | Flag.RED_CANDIDATE


@dataclass(frozen=True, eq=False)
class Ranking:
    """A ranked queue with what it was made from. `queue` has columns.RANKED, in ranked order."""

    forecast: Forecast
    settings: Settings
    queue: pd.DataFrame

    @cached_property
    def satellites(self) -> list[str]:
        return satellite_names(self.queue, self.settings.fleet)


def rank_events(
    forecast: Forecast, settings: Settings, order: str = "model", now: pd.Timestamp | None = None
) -> Ranking:
    """Apply the team's limits to a forecast, and return its events in ranked order.

    `order` is a key of ORDERS. `now` is the clock's time, or None if no clock applies.
    """
    events = pd.concat([with_consistent_names(forecast.events), settings.own_limits(forecast.events)], axis=1)
    events = pd.concat([events, link_passes(events, now)], axis=1)
    red_risk = events["red_risk"].to_numpy()
    severity, band = partial(settings.severity, red_risk=red_risk), partial(settings.band, red_risk=red_risk)
    days_left = events["time_to_tca"].to_numpy()
    if now is not None and forecast.horizon == "latest":
        days_left = np.fmin(days_left, ((events["tca"] - now) / pd.Timedelta(days=1)).to_numpy())
    governing, mildest, own_risk, undiluted = (
        events[name].to_numpy() for name in ("governing_risk", "mildest_risk", "own_risk", "undiluted_risk")
    )
    by_band = {
        Flag.DISAGREE: np.isfinite(governing) & (severity(mildest) != severity(governing)),
        Flag.UNDERSTATED: ((own_risk > governing + 1) | (own_risk >= red_risk))
        & (severity(own_risk) > severity(governing)),
        Flag.DILUTION: (undiluted > governing) & (severity(undiluted) > severity(governing)),
    }
    queue = with_columns(
        events,
        **_chances(forecast, settings, days_left, red_risk),
        risk=events["governing_risk"].fillna(events["message_risk"].mask(events["quality_flag"].isin(SEVERE_FLAGS))),
        pc=events["governing_pc"],
        band=pd.array(band(governing), dtype="str"),
        worst_band=pd.array(band(events["peak_risk"].to_numpy()), dtype="str"),
        flag_bits=events["flag_bits"] | as_bits(by_band),
    )
    is_public = (events["target"] == PredictionTarget.STILL_RED).to_numpy()
    go_by_pc, scale = np.zeros((2, len(queue)))
    for number, (model, own) in enumerate(forecast.models.event_masks(events)):
        go_by_pc[own] = must_see_risk(model.target, model.card.threshold)
        scale[own] = len(forecast.models) if model.target is PredictionTarget.STILL_RED else number
    inputs = RankingInputs(
        risk=governing,
        chance=queue["probability"].to_numpy(),
        red_chance=queue["probability_red"].to_numpy(),
        is_public=is_public,
        scale=scale,
        threshold=go_by_pc,
        days_left=days_left,
        miss_m=queue["miss_distance"].to_numpy(),
        lapsed=queue["lapsed"].to_numpy(),
        tca_s=seconds(queue["tca"]),
        red_risk=red_risk,
        deadline_days=queue["deadline_hours"].to_numpy() / 24,
        may_hide_red=queue["may_hide_red"].to_numpy(),
        leads_passes=queue["leads_passes"].to_numpy(),
    )
    by = ORDERS[order]
    tier, places = queue_order(inputs, settings.limits, None if by is None else queue[by].to_numpy())
    is_trusted = (queue["quality_flag"] == QualityFlag.NONE) & (queue["flag_bits"] & _NEVER_SET_ASIDE.value == 0)
    is_trusted &= (queue["worst_band"] != Band.RED) & ~queue["leads_passes"]
    queue = with_columns(
        queue,
        tier=tier,
        below_floor=queue["below_floor"] & may_be_set_aside(inputs, settings.limits) & is_trusted,
        of_others=bool(settings.fleet) & ~queue["in_fleet"] & (queue["t_id"] != ""),
        must_see=np.isin(tier, MUST_SEE),
        needs_data=tier == Tier.NEEDS_DATA,
        rule=pd.array([str(TIER_RULES.get(each, "")) for each in tier.tolist()], dtype="str"),
        flags=describe_flags(queue, forecast.models),
    )
    queue = renumber(queue.iloc[np.argsort(places, kind="stable")])
    return Ranking(forecast, settings, columns.declared(queue, columns.RANKED))


def _chances(
    forecast: Forecast, settings: Settings, days_left: np.ndarray, red_risk: np.ndarray
) -> dict[str, np.ndarray]:
    """Return the queue's columns about chances.

    A chance is withheld once the clock is nearer to TCA than its model was trained for, however old the message is.
    """
    chance, spread, red_share, base_rate, nearest_days = np.full((5, len(forecast.events)), np.nan)
    risk, days = (forecast.events[name].to_numpy() for name in ("governing_risk", "time_to_tca"))
    below_floor = np.zeros(len(risk), dtype=bool)
    for model, own in forecast.models.event_masks(forecast.events):
        rate = settings.base_rate_for(model)
        predictor, members = model.predictor, forecast.members[own]
        chance[own], spread[own] = predictor.summarise(members, rate)
        red_share[own] = mean_of_members(predictor.exceedance_shares(red_risk[own], members, risk[own], days[own]))
        below_floor[own] = is_below_floor(predictor.floors, mean_of_members(members), days[own])
        base_rate[own], nearest_days[own] = rate, model.card.domain.nearest_days
    too_near = np.isfinite(chance) & (days_left < nearest_days)
    return {
        "base_rate": base_rate,
        "probability": np.where(too_near, np.nan, chance),
        "uncertainty": np.where(too_near, np.nan, spread),
        "probability_red": np.where(too_near, np.nan, chance * red_share),
        "below_floor": below_floor,
        "last_chance": chance,
        "withheld": np.where(too_near, int(WithheldReason.TOO_NEAR), forecast.events["withheld"]),
    }


def renumber(queue: pd.DataFrame) -> pd.DataFrame:
    """Return the rows with ranks from 1, in their present order."""
    return queue.reset_index(drop=True).assign(rank=np.arange(1, len(queue) + 1))


def object_names(queue: pd.DataFrame) -> pd.Series:
    """Return "primary / secondary" for each event; empty where the secondary is not named."""
    return (queue["satellite"] + " / " + queue["secondary"]).where(queue["secondary"] != "", "")


def event_labels(queue: pd.DataFrame) -> pd.Series:
    """Return each event's object names, or else its id."""
    names = object_names(queue)
    return names.mask(names == "", queue["event_id"])


def of_satellites(queue: pd.DataFrame, chosen: list[str]) -> pd.DataFrame:
    """Return the events that involve a chosen satellite as either object, or all if none is chosen."""
    return queue[involving(queue, chosen)] if chosen else queue


def with_status(queue: pd.DataFrame, statuses: list[str]) -> pd.DataFrame:
    """Return the events that have one of these statuses, or all if none is given."""
    return queue[queue["status"].isin(statuses)] if statuses else queue


def search(queue: pd.DataFrame, text: str) -> pd.DataFrame:
    """Return the events whose id, objects or flags contain a text, in any case."""
    if not text.strip():
        return queue
    searched = ("event_id", "t_name", "c_name", "t_id", "c_id", "flags")
    return queue[np.any([queue[name].str.contains(text.strip(), case=False, regex=False) for name in searched], axis=0)]
