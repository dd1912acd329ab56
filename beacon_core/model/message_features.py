"""Model inputs for full messages. A row's features use only its series up to that row."""

import numpy as np
import pandas as pd

from beacon_core.events.timeline import Timeline
from beacon_core.schema import COLUMNS, Column, numbers

RISK_HISTORY = {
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
# Bins follow quantiles, so few fall where high-risk events are. A clipped copy spends all of its bins there.
CLOSE_UPS = {
    "risk_close_up": ("risk", -9.0, 0.0),
    "miss_close_up": ("miss_distance", 0.0, 5000.0),
    "mahalanobis_close_up": ("mahalanobis_distance", 0.0, 30.0),
}
FEATURES: dict[str, Column] = {
    **{name: COLUMNS[name] for name in ("time_to_tca", "risk")},
    **RISK_HISTORY,
    **CADENCE,
    **GEOMETRY,
    **{name: COLUMNS[name] for name in OPTIONAL_COLUMNS},
    **{name: COLUMNS[source] for name, (source, _, _) in CLOSE_UPS.items()},
}
OPTIONAL = frozenset({*GEOMETRY, *OPTIONAL_COLUMNS, "miss_close_up", "mahalanobis_close_up"})
RISING = frozenset({"risk", "risk_close_up", "risk_max", "risk_min", "risk_mean"})
FROM_RISK = frozenset({"risk", "risk_close_up", *RISK_HISTORY, "max_risk_estimate", "max_risk_scaling"})


def build_features(messages: pd.DataFrame, timeline: Timeline, rows: np.ndarray) -> pd.DataFrame:
    """Every feature in FEATURES for the chosen rows; NaN where the table lacks the input."""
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
        **{name: numbers(messages, source)[rows].clip(low, high) for name, (source, low, high) in CLOSE_UPS.items()},
    }
    return pd.DataFrame(
        {name: derived[name] if name in derived else numbers(messages, name)[rows] for name in FEATURES}
    )
