"""Take the decisions and remarks on some files along with their messages, to more files or into the workspace."""

import pandas as pd

from beacon_core.desk.datasets import Dataset
from beacon_core.desk.desk import Desk
from beacon_core.schema import numbers, texts, times
from beacon_core.triage.team import Remark

_SAME_DECISION = ["event_id", "status", "name", "recorded_at"]
_SAME_REMARK = ["event_id", "kind", "name", "note", "at"]


def has_work_on(desk: Desk, files: Dataset) -> bool:
    return len(desk.decisions(files)) + len(desk.store.decisions.remarks(files.scope)) > 0


def carry_work(desk: Desk, source: Dataset, target: Dataset) -> int:
    """Copy what was decided and noted on the source to the same events in the target, and return how much that was.

    Where the target has decisions of its own, those stand, and the source's become notes.
    """
    desk.guard()
    log, places = desk.store.decisions, _places(source.messages, target.messages)
    decisions, theirs = _moved(desk.decisions(source), places), desk.decisions(target)
    remarks = _moved(log.remarks(source.scope), places)
    is_disputed = decisions["event_id"].isin(_without(theirs, decisions, _SAME_DECISION)["event_id"])
    is_new = decisions.index.isin(_without(decisions, theirs, _SAME_DECISION).index)
    disputed = decisions[is_new & is_disputed]
    words = ("Decided " + disputed["status"] + " on an upload. " + disputed["note"]).str.strip()
    remarks = pd.concat([remarks, disputed.assign(kind=Remark.NOTE.value, note=words, at=disputed["decided_at"])])

    decisions = decisions[is_new & ~is_disputed].assign(scope=target.scope, seen_arrival=float(target.last_arrival))
    remarks = _without(remarks.reset_index(drop=True), log.remarks(target.scope), _SAME_REMARK)
    log.append_copies(decisions, remarks.assign(scope=target.scope))
    return len(decisions) + len(remarks)


def _places(source: pd.DataFrame, target: pd.DataFrame) -> pd.DataFrame:
    """Return for each of the source's messages the event and the stored number that it has in the target."""

    def keyed(messages: pd.DataFrame) -> pd.DataFrame:
        first, second = texts(messages, "t_id"), texts(messages, "c_id")
        keys = {"days": messages["time_to_tca"].round(4), "written": times(messages, "created").dt.floor("s")}
        keys |= {"pair": (first + "|" + second).where(first <= second, second + "|" + first)}
        return pd.DataFrame(keys | {"event_id": messages["event_id"], "pc": numbers(messages, "stated_pc")})

    theirs = keyed(target).assign(stored_as=numbers(target, "stored_as")).rename(columns={"event_id": "event_there"})
    theirs = theirs[theirs["days"].isin(source["time_to_tca"].round(4))]
    places = keyed(source).merge(theirs, on=["days", "written", "pair", "pc"])
    # A table without dates or objects has only its ids, which the workspace may have given a prefix.
    same_id = [there.endswith(here) for here, there in zip(places["event_id"], places["event_there"], strict=True)]
    places = places.assign(same_id=pd.Series(same_id, places.index, dtype=bool), length=places["event_there"].str.len())
    places = places[places["same_id"] | (places["written"].notna() & (places["pair"] != "|"))]
    return places.sort_values(["same_id", "length"], ascending=[False, True]).drop_duplicates(["event_id", "days"])


def _moved(records: pd.DataFrame, places: pd.DataFrame) -> pd.DataFrame:
    """Return the records under the target's events, each by the message that it rested on, or else the newest."""
    found = (
        records.drop(columns="stored_as").reset_index(names="record").merge(places, on="event_id", suffixes=("", "_"))
    )
    found["gap"] = (found["days"] - found.get("time_to_tca", 0)).abs()
    found = found.sort_values(["record", "gap"]).drop_duplicates("record")
    return found.assign(event_id=found["event_there"])[list(records)].reset_index(drop=True)


def _without(records: pd.DataFrame, others: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    return records[~pd.MultiIndex.from_frame(records[keys]).isin(pd.MultiIndex.from_frame(others[keys]))]
