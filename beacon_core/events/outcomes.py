"""Tables of outcomes, which give each event's final risk or say whether it ended high-risk.

The functions here match their ids to events, merge several rows about one event, and warn of suspect outcomes.
"""

from collections.abc import Mapping

import pandas as pd

from beacon_core.schema import REQUIRED_COLUMNS, RISK_FLOOR

# Without new tracking a final risk can equal an earlier one, but not for this share of events.
_CHANCE_REPEATS = 0.25
_SAME_RISK = 0.01
OUTCOME_COLUMNS = ("event_id", "final_risk", "high_risk", "threshold", "time_to_tca")
PART_PREFIX = "(?:train|test)-"


def no_outcomes() -> pd.DataFrame:
    return pd.DataFrame(columns=OUTCOME_COLUMNS, dtype=float).astype({"event_id": "str"})


def match_ids(given: pd.Series, ids: pd.Series, aliases: Mapping[str, str]) -> pd.Series:
    """Return each given id as it is spelt in `ids`, if exactly one matches, or else unchanged.

    An alias matches its event. Leading zeros are ignored, since a spreadsheet may have dropped them, and so is the
    "train-" or "test-" prefix of ESA's ids.
    """
    found = given.where(given.isin(ids), given.map(aliases).astype("str"))
    for spelling in (ids, ids.str.replace(f"^{PART_PREFIX}", "", regex=True)):
        bare = ids.set_axis(spelling.str.lstrip("0"))
        found = found.fillna(given.str.lstrip("0").map(bare[~bare.index.duplicated(keep=False)]).astype("str"))
    return found.fillna(given)


def disputed_ids(outcomes: pd.DataFrame) -> pd.Index:
    """Return the ids of the events to which these rows give contradictory outcomes."""
    rows = outcomes[outcomes["event_id"].duplicated(keep=False)]
    risks = rows.groupby("event_id")["final_risk"]
    disputed = risks.max() - risks.min() > _SAME_RISK
    labels = rows.groupby(["event_id", "threshold"])["high_risk"].nunique()
    disputed |= (labels > 1).groupby("event_id").any()
    implied = risks.transform("max") >= rows["threshold"]
    opposed = rows["final_risk"].isna() & risks.transform("max").notna() & (implied != rows["high_risk"])
    disputed |= opposed.groupby(rows["event_id"]).any()
    return disputed.index[disputed]


def one_per_event(outcomes: pd.DataFrame) -> pd.DataFrame:
    """Merge each event's rows into one. An event whose rows contradict each other is dropped."""
    if outcomes.empty:
        return outcomes[list(OUTCOME_COLUMNS)]
    agreed = outcomes[~outcomes["event_id"].isin(disputed_ids(outcomes))]
    # Rows that state `high_risk` go first, so that it is kept together with its own threshold.
    agreed = agreed.sort_values("high_risk", key=pd.isna, kind="stable")
    return agreed.groupby("event_id", sort=False, as_index=False).first()[list(OUTCOME_COLUMNS)]


def outcome_warnings(outcomes: pd.DataFrame, messages: pd.DataFrame) -> list[str]:
    """Return warnings about outcomes that match no event, and about stale ones."""
    if outcomes.empty:
        return []
    warnings = []
    unmatched = outcomes["event_id"][~outcomes["event_id"].isin(messages["event_id"].unique())]
    if len(unmatched):
        example = f"such as {unmatched.iloc[0]}; ids look like {messages['event_id'].iloc[0]}"
        warnings.append(f"{len(unmatched):,} of {len(outcomes):,} outcomes belong to no loaded event, {example}.")
    return warnings + stale_warnings(outcomes, messages)


def stale_warnings(outcomes: pd.DataFrame, messages: pd.DataFrame) -> list[str]:
    """Return a warning if many outcomes only repeat the risk of a message from a day or more before TCA."""
    undated = outcomes.loc[outcomes["time_to_tca"].isna() & (outcomes["final_risk"] > RISK_FLOOR)]
    last = messages[list(REQUIRED_COLUMNS)].sort_values("time_to_tca").drop_duplicates("event_id")
    last = last.merge(undated[["event_id", "final_risk"]], on="event_id")
    copied = ((last["risk"] - last["final_risk"]).abs() < 1e-6) & (last["time_to_tca"] >= 1)
    if copied.sum() <= _CHANCE_REPEATS * len(last):
        return []
    return [
        f"{copied.sum():,} outcomes just repeat a message from a day or more before TCA. Such stale labels flatter "
        "every result. Add the last message's time_to_tca to the outcomes, so that they are left out."
    ]
