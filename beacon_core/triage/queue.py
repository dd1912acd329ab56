"""The ranked queue, and which of its events are under review."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from beacon_core.evaluation.metrics import review_count
from beacon_core.model.bundle import Model
from beacon_core.model.order import GO_BY_PC, RED, UNSCORED, must_see_rules, served_places
from beacon_core.triage.scoring import Scored, score_events
from beacon_core.triage.settings import Settings
from beacon_core.words import counted

BUDGET, UNCERTAIN = "budget", "uncertain"
MUST_SEE = (RED, GO_BY_PC, UNSCORED)
ORDERS = {"model": "probability", "current risk": "risk", "uncertainty": "uncertainty"}
PUBLIC_COLUMNS = [
    *("rank", "event_id", "time_to_tca", "risk", "probability", "uncertainty", "flags", "pc", "band", "rule"),
    *("mission_id", "t_id", "t_name", "c_id", "c_name", "tca", "created", "series", "miss_distance", "simulated"),
]
DOWNLOAD_COLUMNS = [*PUBLIC_COLUMNS, "review", "status", "reason", "decided_by", "note", "deadline"]


def rank_events(scored: Scored, settings: Settings, *, order: str = "model") -> pd.DataFrame:
    """Every event in the served order, with PUBLIC_COLUMNS and the scored ones. `rule` is a must-see one or empty."""
    model, events = scored.model, scored.events
    probability, uncertainty = model.predictor.summarise(scored.members, base_rate_of(scored, settings))
    standing = events["standing"].to_numpy()
    # Without a usable new Pc, a red or yellow stays; a green does not.
    shown = np.where(events["usable"] | (standing >= np.log10(settings.yellow_pc)), standing, np.nan)
    band, mildest = settings.band(shown), settings.band(events["mildest"].to_numpy())
    disagree = (mildest != settings.band(standing)) & (mildest != "unknown")
    rule = must_see_rules(
        events, np.isfinite(probability), red_risk=np.log10(settings.red_pc), threshold=model.card.threshold
    )
    queue = events.assign(
        time_to_tca=events["days"],
        risk=np.where(np.isfinite(shown), shown, events["risk"]),
        probability=probability,
        uncertainty=uncertainty,
        pc=10.0**shown,
        band=pd.array(band, dtype="str"),
        worst_band=pd.array(settings.band(events["peak"].to_numpy()), dtype="str"),
        rule=pd.array(rule, dtype="str"),
        flags=events["flags"].mask(disagree, ("series disagree; " + events["flags"]).str.removesuffix("; ")),
    )
    soonest = ((events["tca"] - events["tca"].min()) / pd.Timedelta(days=1)).fillna(events["days"]).to_numpy()
    places = served_places(rule != "", soonest, queue[ORDERS[order]].to_numpy(), queue["risk"].to_numpy())
    return _numbered(queue.iloc[np.argsort(places, kind="stable")])


def public_queue(
    messages: pd.DataFrame, model: Model, settings: Settings, *, horizon: str, as_of: pd.Timestamp | None
) -> tuple[pd.DataFrame, list[str]]:
    """The queue in PUBLIC_COLUMNS, and what its reader should know."""
    scored = score_events(messages, model, horizon=horizon, as_of=as_of)
    ranked = rank_events(scored, settings)
    queue = still_ahead(ranked, as_of)
    later = messages["event_id"].nunique() - len(ranked) - scored.left_out
    absent = {
        "no message at this horizon": scored.left_out,
        "past TCA": len(ranked) - len(queue),
        "no message yet": later,
    }
    rate = base_rate_of(scored, settings)
    notes = [f"{counted(len(queue), 'event')} ranked by model {model.name}, assuming a base rate of {rate:.2%}."]
    notes += [f"Not listed: {counted(count, 'event')}, {why}." for why, count in absent.items() if count]
    notes += [f"Warning: {warning}" for warning in scored.warnings]
    if as_of is not None and queue["tca"].isna().any():
        notes.append("Warning: some messages have no absolute times, so the as-of time does not apply to them.")
    if queue["simulated"].any():
        notes.append("This queue holds simulated traffic.")
    return queue[PUBLIC_COLUMNS], notes


def base_rate_of(scored: Scored, settings: Settings) -> float:
    return scored.model.card.base_rate if settings.base_rate is None else settings.base_rate


def still_ahead(queue: pd.DataFrame, as_of: pd.Timestamp | None) -> pd.DataFrame:
    """The events whose TCA has not passed. One without a TCA never passes."""
    return queue if as_of is None else _numbered(queue[~(queue["tca"] < as_of)])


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
    columns = ("event_id", "t_name", "c_name", "t_id", "c_id", "flags")
    return queue[np.any([queue[name].str.contains(text.strip(), case=False, regex=False) for name in columns], axis=0)]


def mark_review(queue: pd.DataFrame, slots: int, *, uncertain_share: float = 0.0) -> pd.DataFrame:
    """Name each event's rule and set `review`. Events that must be seen take slots, and need none.

    An event that is not `pending` is already dealt with and takes no slot.
    """
    pending = queue["pending"].to_numpy()
    rule = queue["rule"].to_numpy(dtype=object, copy=True)
    must_see = rule != ""
    free = max(slots - int((must_see & pending).sum()), 0)
    rule[np.flatnonzero(pending & ~must_see)[:free]] = BUDGET
    if uncertain_share:
        uncertainty = queue["uncertainty"].to_numpy()
        most = np.argsort(-uncertainty, kind="stable")[: int(review_count(uncertain_share, len(queue)))]
        rule[most[(rule[most] == "") & pending[most] & np.isfinite(uncertainty[most])]] = UNCERTAIN
    return queue.assign(rule=pd.array(rule, dtype="str"), review=(rule != "") & pending)


@dataclass(frozen=True)
class Totals:
    """Expected counts cover only events with a probability. One that was dealt with counts as inside."""

    events: int
    red: int
    yellow: int
    under_review: int
    must_see: int
    cut_off_rank: int
    without_probability: int
    expected_inside: float
    expected_outside: float


def totals(queue: pd.DataFrame) -> Totals:
    inside = queue["review"] | ~queue["pending"]
    return Totals(
        events=len(queue),
        red=int((queue["band"] == "red").sum()),
        yellow=int((queue["band"] == "yellow").sum()),
        under_review=int(queue["review"].sum()),
        must_see=int((queue["review"] & queue["rule"].isin(MUST_SEE)).sum()),
        cut_off_rank=int(queue["rank"].to_numpy()[queue["review"] & (queue["rule"] != UNCERTAIN)].max(initial=0)),
        without_probability=int(queue["probability"].isna().sum()),
        expected_inside=float(queue["probability"][inside].sum()),
        expected_outside=float(queue["probability"][~inside].sum()),
    )


@dataclass(frozen=True)
class Catch:
    resolved: int
    unresolved: int
    high_risk: int
    caught: int


def catch(queue: pd.DataFrame, outcomes: pd.DataFrame) -> Catch:
    """How the listed events ended, and how many of the high-risk ones are under review or were taken up."""
    ended = queue["event_id"].map(outcomes["ended"])
    high, unresolved = ended == "high-risk", int((ended == "unresolved").sum())
    return Catch(
        len(queue) - unresolved,
        unresolved,
        int(high.sum()),
        int((high & (queue["review"] | (~queue["pending"] & (queue["status"] != "dismiss")))).sum()),
    )


def _numbered(queue: pd.DataFrame) -> pd.DataFrame:
    return queue.reset_index(drop=True).assign(rank=np.arange(1, len(queue) + 1))
