"""What a model was trained for. Outside it, no probability is given."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from beacon_core.model.snapshots import Timeline
from beacon_core.schema import numbers


@dataclass(frozen=True)
class Domain:
    """The extremes of the training data. None where that data lacked the column."""

    nearest_days: float
    furthest_days: float
    slowest_m_s: float | None
    highest_km: float | None


def domain_inputs(messages: pd.DataFrame, timeline: Timeline, rows: np.ndarray) -> pd.DataFrame:
    """What decides whether each row gets a probability, and its place in the served order."""
    return pd.DataFrame(
        {
            "days": timeline.days[rows],
            "risk": timeline.risk[rows],
            "standing": timeline.standing[rows],
            "usable": timeline.usable[rows],
            "speed": numbers(messages, "relative_speed")[rows],
            "height": np.fmax(numbers(messages, "t_h_per")[rows], numbers(messages, "c_h_per")[rows]),
            "summary": numbers(messages, "summary_only")[rows] == 1,
        }
    )


def domain_of(facts: pd.DataFrame) -> Domain:
    return Domain(
        nearest_days=float(np.floor(facts["days"].min() * 10) / 10),
        furthest_days=float(np.ceil(facts["days"].max() * 10) / 10),
        slowest_m_s=float(facts["speed"].min()) if facts["speed"].notna().any() else None,
        highest_km=float(facts["height"].max()) if facts["height"].notna().any() else None,
    )


def withheld_reasons(facts: pd.DataFrame, domain: Domain) -> np.ndarray:
    """Why each row gets no probability; empty where it gets one."""
    nearest = f"{domain.nearest_days:g} day{'' if domain.nearest_days == 1 else 's'}"
    reasons = {
        "no Pc in the newest message": facts["risk"].isna(),
        "placeholder covariance: its Pc means nothing": ~facts["usable"],
        "public summary: go by Pc": facts["summary"],
        f"inside {nearest}: go by Pc": facts["days"] < domain.nearest_days,
        f"beyond {domain.furthest_days + 1:g} days: go by Pc": facts["days"] > domain.furthest_days + 1,
        "far slower than the training data: go by Pc": facts["speed"] < (domain.slowest_m_s or 0) / 2,
        "far higher orbit than the training data: go by Pc": facts["height"] > (domain.highest_km or np.inf) * 1.5,
    }
    return np.select([rows.to_numpy() for rows in reasons.values()], list(reasons), "").astype(object)
