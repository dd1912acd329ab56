"""Decisions on one-off files.

They are filed under a hash of the files' event ids. Those of workspace format 1 were grouped by other rules, so the
same files may hash differently now. Such decisions are found by the messages that they rested on.
"""

import pandas as pd

from beacon_core.desk.datasets import Dataset
from beacon_core.schema import risk_from_pc, texts, times
from beacon_core.store.workspace import Workspace


def decisions_on(data: Dataset, store: Workspace) -> pd.DataFrame:
    own, adopted = store.decisions(data.scope), _adopted(data, store)
    return pd.concat([adopted, own]).sort_values("decided_at", kind="stable", ignore_index=True)


def scopes_of(data: Dataset, store: Workspace) -> tuple[str, ...]:
    return (data.scope, *_adopted(data, store)["scope"].unique())


def _adopted(data: Dataset, store: Workspace) -> pd.DataFrame:
    """The decisions of each older scope all of whose messages are in these files, under today's ids."""
    older = store.format_1_file_decisions()
    older = older[older["scope"] != data.scope]
    if older.empty or len(data.creation_times) == 0:  # undated tables hash as they always did
        return older[:0]
    older = older.assign(event_id=_events_now(older, data.messages))
    return older[older["event_id"].notna().groupby(older["scope"]).transform("all")]


def _events_now(decisions: pd.DataFrame, messages: pd.DataFrame) -> pd.Series:
    def key(rows: pd.DataFrame) -> pd.Series:
        """A dated message is known by when it was written, and an undated one by its event and lead time."""
        created = times(rows, "created")
        dated = created.astype("int64").astype("str") + " " + texts(rows, "message_id")
        return dated.where(created.notna(), rows["event_id"] + " " + rows["time_to_tca"].round(8).astype("str"))

    held = pd.DataFrame({"key": key(messages), "event_now": messages["event_id"], "risk": messages["risk"]})
    found = decisions.assign(key=key(decisions)).reset_index(names="decision").merge(held, on="key")
    # Messages may share a time and an id. The Pc that was decided on tells them apart, and then the event's id.
    found["gap"] = (found["risk"] - risk_from_pc(found["pc"].to_numpy())).abs().round(6)
    found["renamed"] = found["event_now"] != found["event_id"]
    found = found[found["created"].notna() | (found["gap"] == 0)]
    best = found.sort_values(["gap", "renamed"]).drop_duplicates("decision").set_index("decision")
    return best["event_now"].reindex(decisions.index)
