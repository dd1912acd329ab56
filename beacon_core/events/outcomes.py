"""Outcome tables: finding their events, and what to do where two disagree."""

from collections.abc import Mapping

import pandas as pd

from beacon_core.schema import ESSENTIAL, RISK_FLOOR

# Without new tracking a final risk can equal an earlier one, but not for this share of events.
_CHANCE_REPEATS = 0.25
_SAME_RISK = 0.01
OUTCOME_COLUMNS = ("event_id", "final_risk", "high_risk", "threshold", "time_to_tca")
PART_PREFIX = "(?:train|test)-"


def no_outcomes() -> pd.DataFrame:
    return pd.DataFrame(columns=OUTCOME_COLUMNS, dtype=float).astype({"event_id": "str"})


def match_ids(given: pd.Series, ids: pd.Series, aliases: Mapping[str, str]) -> pd.Series:
    """Each given id as it is spelt among `ids`, where just one fits; otherwise as it was given.

    A spreadsheet may have dropped the leading zeros, and ESA's ids may have been given the prefix of their part.
    """
    found = given.where(given.isin(ids), given.map(aliases).astype("str"))
    for spelling in (ids, ids.str.replace(f"^{PART_PREFIX}", "", regex=True)):
        bare = ids.set_axis(spelling.str.lstrip("0"))
        found = found.fillna(given.str.lstrip("0").map(bare[~bare.index.duplicated(keep=False)]).astype("str"))
    return found.fillna(given)


def disputed_ids(outcomes: pd.DataFrame) -> pd.Index:
    """The events to which these rows give two different outcomes."""
    rows = outcomes[outcomes["event_id"].duplicated(keep=False)]
    risks = rows.groupby("event_id")["final_risk"]
    disputed = risks.max() - risks.min() > _SAME_RISK
    verdicts = rows.groupby(["event_id", "threshold"])["high_risk"].nunique()
    disputed |= (verdicts > 1).groupby("event_id").any()
    implied = risks.transform("max") >= rows["threshold"]
    opposed = rows["final_risk"].isna() & risks.transform("max").notna() & (implied != rows["high_risk"])
    disputed |= opposed.groupby(rows["event_id"]).any()
    return disputed.index[disputed]


def one_an_event(outcomes: pd.DataFrame) -> pd.DataFrame:
    """Rows that agree complete each other. An event whose rows disagree has no outcome."""
    agreed = outcomes[~outcomes["event_id"].isin(disputed_ids(outcomes))]
    agreed = agreed.sort_values("high_risk", key=pd.isna, kind="stable")  # so that it keeps its own threshold
    return agreed.groupby("event_id", sort=False, as_index=False).first()[list(OUTCOME_COLUMNS)]


def outcome_warnings(outcomes: pd.DataFrame, messages: pd.DataFrame) -> list[str]:
    if outcomes.empty:
        return []
    warnings = []
    strays = outcomes["event_id"][~outcomes["event_id"].isin(messages["event_id"].unique())]
    if len(strays):
        example = f"such as {strays.iloc[0]}; ids look like {messages['event_id'].iloc[0]}"
        warnings.append(f"{len(strays):,} of {len(outcomes):,} outcomes belong to no loaded event, {example}.")
    return warnings + stale_warnings(outcomes, messages)


def stale_warnings(outcomes: pd.DataFrame, messages: pd.DataFrame) -> list[str]:
    undated = outcomes.loc[outcomes["time_to_tca"].isna() & (outcomes["final_risk"] > RISK_FLOOR)]
    last = messages[list(ESSENTIAL)].sort_values("time_to_tca").drop_duplicates("event_id")
    last = last.merge(undated[["event_id", "final_risk"]], on="event_id")
    copied = ((last["risk"] - last["final_risk"]).abs() < 1e-6) & (last["time_to_tca"] >= 1)
    if copied.sum() <= _CHANCE_REPEATS * len(last):
        return []
    return [
        f"{copied.sum():,} outcomes just repeat a message from a day or more before TCA. Such stale labels flatter "
        "every result. Add the last message's time_to_tca to the outcomes, so that they are left out."
    ]
