"""What earlier decisions mean for today's queue."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from beacon_core.triage.settings import BANDS, Settings

STATUSES = ("watch", "escalate", "dismiss", "manoeuvred")
UNDECIDED, REOPENED = "undecided", "reopened"
OPEN_STATUSES = ("watch", "escalate")
NEAR_DEADLINE = pd.Timedelta(hours=24)
MARKED_PC_FACTOR = 10
MARKED_PROBABILITY_RISE = 0.10
_SEVERITY = {band: rank for rank, band in enumerate(BANDS)}


@dataclass(frozen=True)
class Shift:
    """The queue with: status, decided_by, note, reason (why it is back), deadline, and pending (takes a slot)."""

    queue: pd.DataFrame
    used_today: int


def severity(bands: pd.Series) -> np.ndarray:
    return bands.map(_SEVERITY).to_numpy(dtype=float)


def worsening(before: pd.DataFrame, now: pd.DataFrame, settings: Settings) -> np.ndarray:
    """Why each event is markedly worse than before; empty where it is not. Both have band, pc and probability."""
    old_pc, new_pc, old_chance, new_chance = (
        side[name].to_numpy(dtype=float) for name in ("pc", "probability") for side in (before, now)
    )
    band = severity(now["band"]) > severity(before["band"])
    pc = _pc_rose(old_pc, new_pc, settings)
    chance = new_chance - old_chance >= MARKED_PROBABILITY_RISE
    reasons = np.full(len(now), "", dtype=object)
    for at in np.flatnonzero(band | pc | chance):
        if band[at]:
            reasons[at] = f"band went from {before['band'].iloc[at]} to {now['band'].iloc[at]}"
        elif pc[at]:
            reasons[at] = f"Pc rose from {old_pc[at]:.1e} to {new_pc[at]:.1e}"
        else:
            reasons[at] = f"chance of ending high-risk rose from {old_chance[at]:.0%} to {new_chance[at]:.0%}"
    return reasons


def relapse(pc_then: float, risks_since: np.ndarray, settings: Settings) -> str:
    """Why an event got markedly worse at any message since a decision, even if it has eased again; else empty."""
    path = np.append(np.log10(pc_then), risks_since)
    path = path[np.isfinite(path)]
    if len(path) < 2:
        return ""
    bands = settings.band(path)
    levels = np.array([_SEVERITY[band] for band in bands])
    rises = np.flatnonzero(np.diff(levels) > 0)
    if len(rises):
        return f"band went from {bands[rises[-1]]} to {bands[rises[-1] + 1]}"
    first, peak = 10 ** path[0], 10 ** path.max()
    return f"Pc rose from {first:.1e} to {peak:.1e}" if _pc_rose(first, peak, settings) else ""


def _pc_rose(old: np.ndarray, new: np.ndarray, settings: Settings) -> np.ndarray:
    # Far below yellow, even many decades mean nothing.
    return new >= MARKED_PC_FACTOR * np.maximum(old, settings.yellow_pc / 100)


def start_of_day(now: pd.Timestamp, settings: Settings) -> pd.Timestamp:
    offset = pd.Timedelta(hours=settings.day_starts_hour)
    return (now - offset).floor("D") + offset


def apply_decisions(
    queue: pd.DataFrame, decisions: pd.DataFrame, settings: Settings, *, model: str, base_rate: float, now: pd.Timestamp
) -> Shift:
    """`decisions` are the workspace's rows, oldest first. Those made after `now` do not exist yet."""
    decisions = decisions[decisions["decided_at"] <= now]
    today = start_of_day(now, settings)
    deadline = queue["tca"] - pd.Timedelta(hours=settings.deadline_hours)
    decided = queue["event_id"].isin(decisions["event_id"]).to_numpy()
    current = queue[decided]
    last = decisions.drop_duplicates("event_id", keep="last").set_index("event_id").loc[current["event_id"]]
    last = last.set_axis(current.index)

    # Chances are compared within one model and at today's base rate, so that changing either reopens nothing.
    comparable = expit(logit(last["probability"]) - logit(last["base_rate"]) + logit(base_rate))
    worse_now = worsening(last.assign(probability=comparable.where(last["model"] == model)), current, settings)
    paths = zip(worse_now, last["pc"], last["time_to_tca"], current["history"], current["history_days"], strict=True)
    worse = [why or relapse(pc, risks[days < then], settings) for why, pc, then, risks, days in paths]
    reason = pd.Series(worse, index=last.index, dtype="str")
    status = last["status"].mask(reason != "", REOPENED)
    due = status.isin(OPEN_STATUSES) & (deadline[decided] - NEAR_DEADLINE <= now) & (last["decided_at"] < today)
    due &= last["decided_at"] < deadline[decided]  # a decision taken after the deadline is the last word
    reason = reason.mask(due, "deadline is near")

    def spread(values: pd.Series, default: str) -> pd.Series:
        return values.astype("str").reindex(queue.index, fill_value=default)

    reasons = spread(reason, "")
    queue = queue.assign(
        status=spread(status, UNDECIDED),
        decided_by=spread(last["name"], ""),
        note=spread(last["note"], ""),
        reason=reasons,
        deadline=deadline,
        pending=~decided | (reasons != ""),
    )
    return Shift(queue, decisions["event_id"][decisions["decided_at"] >= today].nunique())


def duration_words(spans: pd.Series, passed: str = "passed") -> pd.Series:
    """`2 d 05 h` or `3 h 20 min`; empty where unknown."""

    def words(minutes: float) -> str:
        if minutes < 0:
            return passed
        hours, rest = divmod(int(minutes), 60)
        return f"{hours // 24} d {hours % 24:02d} h" if hours >= 24 else f"{hours} h {rest:02d} min"

    return (spans / pd.Timedelta(minutes=1)).map(words, na_action="ignore").astype("str").fillna("")
