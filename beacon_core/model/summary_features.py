"""Model inputs for public summaries. A row's features use only its series up to that row, and the silence since."""

import numpy as np
import pandas as pd

from beacon_core.events.silence import HOUR_S
from beacon_core.events.timeline import Snapshots, Timeline
from beacon_core.schema import COLUMNS, Column, numbers, seconds, texts, times

# The two directions of one screening come minutes apart, and screenings hours apart.
ONE_SCREENING_HOURS = 1.0
OBJECT_TYPES = ("DEBRIS", "ROCKET BODY", "PAYLOAD")
SIZE_CLASSES = ("SMALL", "MEDIUM", "LARGE")
COLUMNS_READ = ("miss_distance", "t_object_type", "t_size_class", "t_exclusion_radius")

OF_THE_OBJECTS = {
    "exclusion_radius": Column("m", "sum of the exclusion radii"),
    "risk_for_miss": Column("", "Pc, allowing for the miss in radii"),
    "risk_for_area": Column("", "Pc, allowing for the objects' area"),
    "lesser_type": Column("", "one object's type (debris 0, payload 2)"),
    "greater_type": Column("", "the other's type (debris 0, payload 2)"),
    "lesser_size": Column("", "smaller object's size class (0 to 2)"),
    "greater_size": Column("", "larger object's size class (0 to 2)"),
}
RISK_HISTORY = {
    "screened_max": Column("log10 Pc", "highest Pc of any screening"),
    "screened_min": Column("log10 Pc", "lowest Pc of any screening"),
    "screened_mean": Column("log10 Pc", "mean Pc of the screenings"),
    "screened_change": Column("decades", "change in Pc since the last screening"),
    "screened_change_first": Column("decades", "change in Pc since the first screening"),
    "screened_below_peak": Column("decades", "fall in Pc from the highest screening"),
}
FEATURES = {
    **{name: COLUMNS[name] for name in ("time_to_tca", "risk", "miss_distance")},
    **RISK_HISTORY,
    "silence": Column("h", "silence since the last report"),
    "screenings": Column("", "screenings that reported it"),
    "screening_gap": Column("h", "time between its last two reports"),
    "screened_miss_change": Column("m", "change in miss since the last screening"),
    "first_lead": Column("d", "time to TCA when first reported"),
    "tca_hour": Column("h", "hour of the day at TCA"),
    **OF_THE_OBJECTS,
}
OPTIONAL = frozenset({*OF_THE_OBJECTS, "miss_distance", "screened_miss_change"})
RISING = frozenset({"risk", "screened_max", "screened_min", "screened_mean"})
FALLING = frozenset({"silence"})
FROM_RISK = frozenset({"risk", *RISK_HISTORY, "risk_for_miss", "risk_for_area"})


def build_features(messages: pd.DataFrame, timeline: Timeline, snapshots: Snapshots) -> pd.DataFrame:
    rows = snapshots.rows
    shown, risk = messages.iloc[rows], timeline.risk[rows]
    features = {
        "time_to_tca": timeline.days[rows],
        "risk": risk,
        "miss_distance": numbers(shown, "miss_distance"),
        "silence": snapshots.silence_hours,
        # Screenings keep to a daily timetable, so this says how many the last day holds, and how soon.
        "tca_hour": seconds(times(shown, "tca")) / HOUR_S % 24,
        **_over_screenings(timeline, numbers(messages, "miss_distance"), rows),
        **_of_the_objects(shown, risk),
    }
    return pd.DataFrame({name: features[name] for name in FEATURES})


def _over_screenings(timeline: Timeline, miss: np.ndarray, rows: np.ndarray) -> dict[str, np.ndarray]:
    """Each earlier screening counts once, by its last row. The row itself speaks for its own screening."""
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
        seconds_run=timeline.feed.seconds_run(timeline.written_s[last_rows]),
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
        "screening_gap": (timeline.feed.seconds_run(timeline.written_s[rows]) - earlier["seconds_run"]) / HOUR_S,
        "screened_miss_change": miss[rows] - earlier["miss"],
        "first_lead": timeline.days[np.searchsorted(timeline.series, timeline.series[rows])],
    }


def _of_the_objects(shown: pd.DataFrame, risk: np.ndarray) -> dict[str, np.ndarray]:
    """As unordered pairs, since either object may be listed first."""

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
