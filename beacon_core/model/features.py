"""Compute a model's features from the message table, in the same way for training and for scoring.

Full messages and public summaries each have their own set. A row's features use only its series up to that row and, for
a summary, the silence since. The feature names are stored in bundles.
"""

import numpy as np
import pandas as pd

from beacon_core.events.public_feed import HOUR_S
from beacon_core.events.timeline import Snapshots, Timeline
from beacon_core.model.target import PredictionTarget
from beacon_core.schema import COLUMNS, Column, numbers, seconds, texts, times

_MESSAGE_HISTORY = {
    "risk_max": Column("log10 Pc", "highest Pc so far"),
    "risk_min": Column("log10 Pc", "lowest Pc so far"),
    "risk_mean": Column("log10 Pc", "mean Pc so far"),
    "risk_change_1": Column("decades", "change in Pc since the last message"),
    "risk_change_3": Column("decades", "change in Pc over three messages"),
    "risk_change_first": Column("decades", "change in Pc since the first message"),
    "risk_below_peak": Column("decades", "fall in Pc from its peak"),
}
CADENCE = {
    "message_number": Column("", "messages so far"),
    "gap_days": Column("d", "time since the message before"),
}
GEOMETRY = {
    "covariance_size": Column("log10 m", "covariance size along the miss"),
    "covariance_size_change": Column("decades", "change in covariance size"),
    "miss_change": Column("m", "change in miss distance"),
    "mahalanobis_change": Column("", "change in miss distance in sigmas"),
    "observations_change": Column("", "new observations of the chaser"),
}
OPTIONAL_COLUMNS = (
    *("miss_distance", "mahalanobis_distance", "relative_position_r"),
    *("max_risk_estimate", "max_risk_scaling", "t_sigma_r", "t_sigma_t", "c_sigma_r", "c_sigma_t", "c_sigma_n"),
    *("c_h_per", "c_obs_available", "c_weighted_rms", "c_cd_area_over_mass", "c_cr_area_over_mass"),
    *("c_time_lastob_end", "c_sedr", "t_actual_od_span"),
)
# LightGBM bins a feature by quantiles, which leaves few bins where high-risk events lie. So it also gets a copy that
# is clipped to that range. Each entry has the column and its two bounds.
_CLIPPED_COPIES = {
    "risk_close_up": ("risk", -9.0, 0.0),
    "miss_close_up": ("miss_distance", 0.0, 5000.0),
    "mahalanobis_close_up": ("mahalanobis_distance", 0.0, 30.0),
}
MESSAGE_FEATURES: dict[str, Column] = {
    **{name: COLUMNS[name] for name in ("time_to_tca", "risk")},
    **_MESSAGE_HISTORY,
    **CADENCE,
    **GEOMETRY,
    **{name: COLUMNS[name] for name in OPTIONAL_COLUMNS},
    **{name: COLUMNS[source] for name, (source, _, _) in _CLIPPED_COPIES.items()},
}

# A screening reports a pair twice, minutes apart, with the objects swapped. Separate screenings are hours apart.
ONE_SCREENING_HOURS = 1.0
OBJECT_TYPES = ("DEBRIS", "ROCKET BODY", "PAYLOAD")
SIZE_CLASSES = ("SMALL", "MEDIUM", "LARGE")

_OBJECT_PROPERTIES = {
    "exclusion_radius": Column("m", "sum of the exclusion radii"),
    "risk_for_miss": Column("", "Pc, allowing for the miss in radii"),
    "risk_for_area": Column("", "Pc, allowing for the objects' area"),
    "lesser_type": Column("", "one object's type (debris 0, payload 2)"),
    "greater_type": Column("", "the other's type (debris 0, payload 2)"),
    "lesser_size": Column("", "smaller object's size class (0 to 2)"),
    "greater_size": Column("", "larger object's size class (0 to 2)"),
}
_SCREENING_HISTORY = {
    "screened_max": Column("log10 Pc", "highest Pc of any screening"),
    "screened_min": Column("log10 Pc", "lowest Pc of any screening"),
    "screened_mean": Column("log10 Pc", "mean Pc of the screenings"),
    "screened_change": Column("decades", "change in Pc since the last screening"),
    "screened_change_first": Column("decades", "change in Pc since the first screening"),
    "screened_below_peak": Column("decades", "fall in Pc from the highest screening"),
}
SUMMARY_FEATURES = {
    **{name: COLUMNS[name] for name in ("time_to_tca", "risk", "miss_distance")},
    **_SCREENING_HISTORY,
    "silence": Column("h", "silence since the last report"),
    "screenings": Column("", "screenings that reported it"),
    "screening_gap": Column("h", "time between its last two reports"),
    "screened_miss_change": Column("m", "change in miss since the last screening"),
    "first_lead": Column("d", "time to TCA when first reported"),
    "tca_hour": Column("h", "hour of the day at TCA"),
    **_OBJECT_PROPERTIES,
}

FEATURES = MESSAGE_FEATURES | SUMMARY_FEATURES
# Features that a table may lack.
OPTIONAL = frozenset(
    {*GEOMETRY, *OPTIONAL_COLUMNS, *_OBJECT_PROPERTIES, "miss_close_up", "mahalanobis_close_up", "screened_miss_change"}
)
# Features that are derived from the Pc. The study also fits a model without them.
MESSAGE_FROM_RISK = frozenset({"risk", "risk_close_up", *_MESSAGE_HISTORY, "max_risk_estimate", "max_risk_scaling"})
FROM_RISK = MESSAGE_FROM_RISK | {*_SCREENING_HISTORY, "risk_for_miss", "risk_for_area"}
# LightGBM's constraints: a higher Pc never lowers the chance (1), and a longer silence never raises it (-1).
MONOTONE_CONSTRAINTS = {"silence": -1} | dict.fromkeys(
    ["risk", "risk_close_up", "risk_max", "risk_min", "risk_mean", "screened_max", "screened_min", "screened_mean"], 1
)


def build_features(
    target: PredictionTarget, messages: pd.DataFrame, timeline: Timeline, snapshots: Snapshots
) -> pd.DataFrame:
    """Return the features for a target, one row for each snapshot. A feature is NaN where the table lacks its input."""
    if target is PredictionTarget.STILL_RED:
        return build_summary_features(messages, timeline, snapshots)
    return build_message_features(messages, timeline, snapshots.rows)


def sum_clipped_copies(values: pd.Series) -> pd.Series:
    """Given a value for each feature, add that of each clipped copy to the feature that it copies."""
    return values.groupby(lambda name: _CLIPPED_COPIES.get(name, (name,))[0], sort=False).sum()


def build_message_features(messages: pd.DataFrame, timeline: Timeline, rows: np.ndarray) -> pd.DataFrame:
    """Return MESSAGE_FEATURES for the chosen rows of the message table."""
    position = rows - np.searchsorted(timeline.series, timeline.series[rows])

    def change(values: np.ndarray, steps: int = 1) -> np.ndarray:
        return np.where(position >= steps, values[rows] - values[np.maximum(rows - steps, 0)], np.nan)

    risk = timeline.risk
    history = pd.DataFrame({"risk": risk, "seen": np.isfinite(risk)}).groupby(timeline.series)
    peak = history["risk"].cummax().to_numpy()[rows]
    miss, sigmas = numbers(messages, "miss_distance"), numbers(messages, "mahalanobis_distance")
    size = np.log10(np.where(miss > 0, miss, np.nan) / np.where(sigmas > 0, sigmas, np.nan))
    derived = {
        "risk_max": peak,
        "risk_min": history["risk"].cummin().to_numpy()[rows],
        "risk_mean": (history["risk"].cumsum() / history["seen"].cumsum()).to_numpy()[rows],
        "risk_change_1": change(risk),
        "risk_change_3": change(risk, 3),
        "risk_change_first": risk[rows] - risk[rows - position],
        "risk_below_peak": peak - risk[rows],
        "message_number": position + 1.0,
        "gap_days": -change(timeline.days),
        "covariance_size": size[rows],
        "covariance_size_change": change(size),
        "miss_change": change(miss),
        "mahalanobis_change": change(sigmas),
        "observations_change": change(numbers(messages, "c_obs_available")),
        **{
            name: numbers(messages, source)[rows].clip(low, high)
            for name, (source, low, high) in _CLIPPED_COPIES.items()
        },
    }
    return pd.DataFrame(
        {name: derived[name] if name in derived else numbers(messages, name)[rows] for name in MESSAGE_FEATURES}
    )


def build_summary_features(messages: pd.DataFrame, timeline: Timeline, snapshots: Snapshots) -> pd.DataFrame:
    """Return SUMMARY_FEATURES for the snapshots."""
    rows = snapshots.rows
    shown, risk = messages.iloc[rows], timeline.risk[rows]
    features = {
        "time_to_tca": timeline.days[rows],
        "risk": risk,
        "miss_distance": numbers(shown, "miss_distance"),
        "silence": snapshots.silence_hours,
        # Screenings follow a daily timetable, so the hour tells when they will fall in the event's last day.
        "tca_hour": seconds(times(shown, "tca")) / HOUR_S % 24,
        **_screening_features(timeline, numbers(messages, "miss_distance"), rows),
        **_object_features(shown, risk),
    }
    return pd.DataFrame({name: features[name] for name in SUMMARY_FEATURES})


def _screening_features(timeline: Timeline, miss: np.ndarray, rows: np.ndarray) -> dict[str, np.ndarray]:
    """Return the features that compare each row with the earlier screenings of its series.

    An earlier screening is represented by its last row, and the current one by the row itself.
    """
    opens_series = np.diff(timeline.series, prepend=-1) != 0
    opens = opens_series | (np.diff(timeline.written_s, prepend=0) > ONE_SCREENING_HOURS * HOUR_S)
    screening = np.cumsum(opens) - 1
    last_rows = np.flatnonzero(np.diff(screening, append=-1) != 0)
    screenings = pd.DataFrame({"risk": timeline.risk[last_rows]})
    by_series = screenings.groupby(timeline.series[last_rows])
    screenings = screenings.assign(
        highest=by_series["risk"].cummax(),
        lowest=by_series["risk"].cummin(),
        total=by_series["risk"].cumsum(),
        counted=screenings["risk"].notna().groupby(timeline.series[last_rows]).cumsum(),
        number=by_series.cumcount() + 1,
        opening=by_series["risk"].transform("first"),
        miss=miss[last_rows],
        seconds_run=timeline.feed.uptime_s(timeline.written_s[last_rows]),
    )
    before = screenings.groupby(timeline.series[last_rows]).shift().iloc[screening[rows]]
    earlier = {name: values.to_numpy(dtype=float) for name, values in before.items()}

    risk, is_first = timeline.risk[rows], np.isnan(earlier["number"])
    highest = np.fmax(earlier["highest"], risk)
    return {
        "screened_max": highest,
        "screened_min": np.fmin(earlier["lowest"], risk),
        "screened_mean": (np.nan_to_num(earlier["total"]) + risk) / (np.nan_to_num(earlier["counted"]) + 1),
        "screened_change": risk - earlier["risk"],
        "screened_change_first": np.where(is_first | (earlier["counted"] == 0), 0.0, risk - earlier["opening"]),
        "screened_below_peak": highest - risk,
        "screenings": np.nan_to_num(earlier["number"]) + 1,
        "screening_gap": (timeline.feed.uptime_s(timeline.written_s[rows]) - earlier["seconds_run"]) / HOUR_S,
        "screened_miss_change": miss[rows] - earlier["miss"],
        "first_lead": timeline.days[np.searchsorted(timeline.series, timeline.series[rows])],
    }


def _object_features(shown: pd.DataFrame, risk: np.ndarray) -> dict[str, np.ndarray]:
    """Return the features of the two objects. None depends on which of them is listed first."""

    def ranks(column: str, order: tuple[str, ...]) -> list[np.ndarray]:
        places = {word: place for place, word in enumerate(order)}
        return [texts(shown, f"{side}_{column}").str.upper().map(places).to_numpy(dtype=float) for side in "tc"]

    radius = numbers(shown, "t_exclusion_radius") + numbers(shown, "c_exclusion_radius")
    radius = np.where(radius > 0, radius, np.nan)
    miss = numbers(shown, "miss_distance").clip(1)
    types, sizes = ranks("object_type", OBJECT_TYPES), ranks("size_class", SIZE_CLASSES)
    return {
        "exclusion_radius": radius,
        "risk_for_miss": risk + 2 * np.log10(miss / radius),
        "risk_for_area": risk - 2 * np.log10(radius),
        "lesser_type": np.fmin(*types),
        "greater_type": np.fmax(*types),
        "lesser_size": np.fmin(*sizes),
        "greater_size": np.fmax(*sizes),
    }
