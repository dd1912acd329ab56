"""One event in detail: its Pc and chance after each message, its likely endings, and the reasons for its forecast."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from beacon_core.events.geometry import with_esa_geometry
from beacon_core.events.governing import RISK_TOLERANCE
from beacon_core.events.series import is_candidate, own_series
from beacon_core.formatting import format_chance, format_pc
from beacon_core.model.bundle import Model
from beacon_core.model.features import FEATURES, build_features
from beacon_core.model.fingerprints import event_keys
from beacon_core.model.predictor import Predictor, explain, mean_of_members
from beacon_core.model.target import PredictionTarget
from beacon_core.schema import has_placeholder, numbers, texts, times, with_columns
from beacon_core.triage.forecast import score_rows
from beacon_core.triage.timelines import Timelines, newest_candidates

# The members' range leaves out this share of them at each end.
_TAIL = 0.1


class Ending(StrEnum):
    """How an event ended. STILL_RED and NO_LONGER_RED are for events known only from public summaries."""

    HIGH_RISK = "high-risk"
    ROUTINE = "routine"
    STILL_RED = "still red"
    NO_LONGER_RED = "no longer red"
    UNRESOLVED = "unresolved"


class SeriesRole(StrEnum):
    """What a series' Pc means for its event."""

    GOVERNS = "sets the band"
    MILDER = "not the worst"
    SUPERSEDED = "gave way to a full message"
    CANDIDATE = "candidate burn"


@dataclass(frozen=True)
class EventDetail:
    """One event's messages and forecast.

    `messages` are those known at the moment shown, with `pc`, `probability` and `uncertainty` after each. `current` is
    the position of the governing message among them.

    `endings` has a row for each risk limit, the highest first: `limit` (log10 Pc), the `chance` of ending at or above
    it, and the members' range from `low` to `high`. `reasons` has a row for each model input, the most influential
    first: `words`, `value`, its share of the `log_odds`, and the `points` of chance (0 to 1) that it adds to that of a
    typical event. `by_series` has a row for each series and candidate burn: `series`,
    `role`, `pc`, `miss_distance`, `time_to_tca` and `created`.
    """

    messages: pd.DataFrame
    current: int
    endings: pd.DataFrame
    reasons: pd.DataFrame
    by_series: pd.DataFrame

    def has(self, name: str) -> bool:
        """Tell whether any message has a value in a column."""
        return name in self.messages and bool(self.messages[name].notna().any())

    @property
    def governing(self) -> pd.DataFrame:
        """The governing message, as a table of one row."""
        return self.messages.iloc[[self.current]].reset_index(drop=True)

    def flown(self) -> pd.DataFrame:
        """Return the messages without those of candidate burns, unless there are no others."""
        candidate = is_candidate(self.messages)
        return self.messages if candidate.all() else self.messages[~candidate]

    def series(self) -> pd.DataFrame:
        """Return the governing series up to the governing message, without any that has a placeholder covariance."""
        rows = self.messages[: self.current + 1]
        return rows[(rows["series"] == rows["series"].iloc[-1]) & ~has_placeholder(rows)]

    def series_has(self, name: str) -> bool:
        """Tell whether any message of `series()` has a value in a numeric column."""
        return bool(np.isfinite(numbers(self.series(), name)).any())


def build_event_detail(history: Timelines, model: Model, base_rate: float, red_risk: float) -> EventDetail:
    """Return the detail of the one event in `history`, scored by the model that fits it.

    Each message gets the chance that the event had when it came. The endings and reasons are for the present moment, so
    they allow for the time that the public feed has been silent since.
    """
    messages, timeline, predictor = history.messages, history.timeline, model.predictor
    rows, governing_row = np.flatnonzero(history.known), history.events["governing_row"].to_numpy()
    current = int(np.searchsorted(rows, governing_row[0]))
    members = score_rows(model, messages, timeline, timeline.snapshots_on_arrival(rows)).members
    probability, uncertainty = predictor.summarise(members, base_rate)
    members_now = score_rows(model, messages, timeline, history.snapshots()).members[0]

    reasons = pd.DataFrame(columns=["words", "value", "log_odds", "points"])
    if np.isfinite(members_now).any():
        features = build_features(model.target, messages, timeline, history.snapshots())
        shares = explain(predictor, features, event_keys(messages, timeline)[0])
        days = features["time_to_tca"].to_numpy()
        values = [
            _format_feature(name, value) if predictor.ensemble.is_read(name, days)[0] else "not read this near TCA"
            for name, value in shares["value"].items()
        ]
        reasons = shares.assign(words=[FEATURES[name].meaning for name in shares.index], value=values)
        reasons["points"] = in_points(shares["log_odds"], predictor.summarise(members_now[None], base_rate)[0][0])
    shown = with_columns(
        with_esa_geometry(messages.iloc[rows].reset_index(drop=True)),
        series=texts(messages, "series").iloc[rows].array,
        pc=10.0 ** np.where(timeline.usable, timeline.checked_risk, np.nan)[rows],
        probability=probability,
        uncertainty=uncertainty,
    )
    likely = _likely_endings(predictor, members_now, history.events.iloc[0], base_rate, red_risk)
    return EventDetail(shown, current, likely, reasons, _by_series(history))


def in_points(log_odds: pd.Series, chance: float) -> pd.Series:
    """Return shares of the log-odds as parts of the chance. They add up to all that the inputs change it by."""
    total = log_odds.sum()
    typical = expit(logit(chance) - total)
    return log_odds * ((chance - typical) / total if abs(total) > 1e-9 else chance * (1 - chance))


def forecast_sentence(likely: pd.DataFrame, target: PredictionTarget, red_risk: float) -> str:
    """Say how an event is likely to end. `likely` is its EventDetail.endings."""
    highest, lowest = likely.iloc[0], likely.iloc[-1]
    first = "ending red" if is_red_ending(target, highest["limit"], red_risk) else target.chance_of(lowest["limit"])
    low, high = format_chance(highest["low"]), format_chance(highest["high"])
    interval = f" ({low} to {high})" if low != high else ""
    sentence = f"Its chance of {first} is {format_chance(highest['chance'])}{interval}"
    if len(likely) == 1:
        return f"{sentence}."
    return f"{sentence}, and of {target.chance_of(lowest['limit'])}, {format_chance(lowest['chance'])}."


def is_red_ending(target: PredictionTarget, limit: float, red_risk: float) -> bool:
    """Tell whether a row of `EventDetail.endings` with this limit is the chance of ending red."""
    return target is PredictionTarget.FINAL_RISK and abs(limit - red_risk) <= RISK_TOLERANCE


def endings(labels: pd.DataFrame, summary_labels: pd.DataFrame) -> pd.DataFrame:
    """Return by event id how each event `ended` (an Ending) and its `final_pc`.

    The labels of public summaries are used only where full messages give no outcome.
    """
    labels = labels.set_index("event_id")
    still_red = summary_labels.set_index("event_id")["high_risk"].reindex(labels.index)
    conditions = {
        Ending.HIGH_RISK: labels["resolved"] & (labels["high_risk"] == 1),
        Ending.ROUTINE: labels["resolved"],
        Ending.STILL_RED: still_red == 1,
        Ending.NO_LONGER_RED: still_red == 0,
    }
    ended = np.select(list(conditions.values()), [ending.value for ending in conditions], Ending.UNRESOLVED.value)
    return pd.DataFrame({"ended": ended, "final_pc": 10.0 ** labels["final_risk"].where(labels["resolved"])})


def _likely_endings(
    predictor: Predictor, members: np.ndarray, event: pd.Series, base_rate: float, red_risk: float
) -> pd.DataFrame:
    """Return the chances of ending above the model's threshold and, if it can, above each decade from there to red."""
    if np.isnan(members).all():
        return pd.DataFrame(columns=["limit", "chance", "low", "high"])
    between = np.arange(np.floor(predictor.threshold) + 1, red_risk - RISK_TOLERANCE)
    can_give_red = predictor.exceedance and red_risk > predictor.threshold + RISK_TOLERANCE
    higher = [red_risk, *between[::-1]] if can_give_red else []
    limit = np.array([*higher, predictor.threshold])
    scores = np.tile(members[np.isfinite(members)], (len(limit), 1))
    risk, days = (np.full(len(limit), event[name]) for name in ("governing_risk", "time_to_tca"))
    shares = predictor.exceedance_shares(limit, np.tile(members, (len(limit), 1)), risk, days)[:, np.isfinite(members)]
    shares[limit == predictor.threshold] = 1
    chance = predictor.summarise(scores, base_rate)[0] * mean_of_members(shares)
    member_chances = pd.DataFrame(predictor.member_probabilities(scores, base_rate) * shares)
    low, high = (member_chances.quantile(level, axis=1).to_numpy() for level in (_TAIL, 1 - _TAIL))
    return pd.DataFrame({"limit": limit, "chance": chance, "low": np.fmin(low, chance), "high": np.fmax(high, chance)})


def _by_series(history: Timelines) -> pd.DataFrame:
    timeline, known, names = history.timeline, history.known, own_series(history.messages)
    newest, contending = timeline.newest_rows(known & ~timeline.candidate), timeline.contending_rows(known)
    governing = timeline.series[history.events["governing_row"].iloc[0]]
    found = []
    for row in newest:
        role = SeriesRole.MILDER if row in contending else SeriesRole.SUPERSEDED
        source = timeline.source[row] if timeline.source[row] >= 0 else row
        found.append((source, SeriesRole.GOVERNS if timeline.series[row] == governing else role))
    found += [(row, SeriesRole.CANDIDATE) for row in newest_candidates(history.messages, timeline, known)]
    found.sort(key=lambda entry: list(SeriesRole).index(entry[1]))
    rows = [row for row, _ in found]
    return pd.DataFrame(
        {
            "series": names.iloc[rows].array,
            "role": [role.value for _, role in found],
            "pc": 10.0 ** np.where(timeline.usable, timeline.checked_risk, np.nan)[rows],
            "miss_distance": numbers(history.messages, "miss_distance")[rows],
            "time_to_tca": timeline.days[rows],
            "created": times(history.messages, "created").iloc[rows].array,
        }
    )


def _format_feature(name: str, value: float) -> str:
    unit = FEATURES[name].unit
    if np.isnan(value):
        return "not available"
    if unit == "log10 Pc":
        return format_pc(10**value)
    if unit == "log10 m":
        return f"{10**value:,.0f} m"
    return f"{value:,.0f} {unit}".strip() if abs(value) >= 100 else f"{value:.3g} {unit}".strip()
