"""Decisions on one-off files.

They are filed under a hash of the files' events, which changes when BEACON groups the same messages differently. So
decisions under another hash are found by the messages that they rested on.
"""

import pandas as pd

from beacon_core.desk.datasets import Dataset
from beacon_core.events.pc_3d import checked_risk
from beacon_core.schema import risk_from_pc, texts, times
from beacon_core.store.workspace import Workspace


def decisions_on(data: Dataset, store: Workspace) -> pd.DataFrame:
    """Return the decisions of its own scope, and of any other whose decided messages are all in these files."""
    decisions = store.decisions.on_any_files()
    is_own = decisions["scope"] == data.scope
    if is_own.all() or len(data.creation_times) == 0:  # undated tables are grouped by their ids alone
        return decisions[is_own]
    ids = _events_now(decisions[~is_own], data.messages).reindex(decisions.index).mask(is_own, decisions["event_id"])
    return decisions.assign(event_id=ids)[ids.notna().groupby(decisions["scope"]).transform("all")]


def scopes_of(data: Dataset, store: Workspace) -> tuple[str, ...]:
    return (data.scope, *decisions_on(data, store)["scope"].unique())


def _events_now(decisions: pd.DataFrame, messages: pd.DataFrame) -> pd.Series:
    def key(rows: pd.DataFrame) -> pd.Series:
        """A dated message is known by when it was written, and an undated one by its event and lead time."""
        created = times(rows, "created")
        dated = created.astype("int64").astype("str") + " " + texts(rows, "message_id")
        return dated.where(created.notna(), rows["event_id"] + " " + rows["time_to_tca"].round(8).astype("str"))

    held = pd.DataFrame({"key": key(messages), "event_now": messages["event_id"], "risk": checked_risk(messages)})
    found = decisions.assign(key=key(decisions)).reset_index(names="decision").merge(held, on="key")
    # Messages may share a time and an id. The Pc that was decided on tells them apart, and then the event's id.
    found["gap"] = (found["risk"] - risk_from_pc(found["pc"].to_numpy())).abs().round(6)
    found["renamed"] = found["event_now"] != found["event_id"]
    found = found[(texts(found, "message_id") != "") | (found["gap"] == 0)]
    best = found.sort_values(["gap", "renamed"]).drop_duplicates("decision").set_index("decision")
    return best["event_now"].reindex(decisions.index)
