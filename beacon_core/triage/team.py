"""Who has taken an event, the notes on it, and whether a satellite's messages have stopped."""

from enum import StrEnum

import pandas as pd

from beacon_core.events.fleet import Fleet
from beacon_core.words import time_words

SILENT_SATELLITE = pd.Timedelta(hours=24)
SATELLITES_COMPARED_OVER = pd.Timedelta(days=30)


class Remark(StrEnum):
    """None of these changes an event's status or clears an alarm. The values are stored."""

    TAKE = "take"
    RELEASE = "release"
    NOTE = "note"


def no_remarks() -> pd.DataFrame:
    return pd.DataFrame(columns=["event_id", "kind", "name", "note"], dtype="str")


def with_remarks(queue: pd.DataFrame, remarks: pd.DataFrame) -> pd.DataFrame:
    """Adds `taken_by` and `remark`. `remarks` are oldest first."""
    claims = remarks[remarks["kind"] != Remark.NOTE].drop_duplicates("event_id", keep="last").set_index("event_id")
    notes = remarks[remarks["note"] != ""].drop_duplicates("event_id", keep="last").set_index("event_id")
    found = {"taken_by": claims["name"][claims["kind"] == Remark.TAKE], "remark": notes["name"] + ": " + notes["note"]}
    return queue.assign(
        **{name: values.reindex(queue["event_id"], fill_value="").array for name, values in found.items()}
    )


def notes_on(events: pd.DataFrame) -> list[str]:
    """Return for each event its plan, who has taken it, the last decision's note and the latest other one."""
    plans = ["" if plan is None else str(plan) for plan in events["plan"]]
    taken = ("Taken by " + events["taken_by"]).where(events["taken_by"] != "", "")
    decided = (events["decided_by"] + ": " + events["note"]).where(events["note"] != "", "By " + events["decided_by"])
    decided = decided.where(events["decided_by"] != "", "")
    return ["; ".join(filter(None, parts)) for parts in zip(plans, taken, decided, events["remark"], strict=True)]


def silent_satellites(fleet: Fleet, heard: pd.DataFrame) -> list[str]:
    """A warning for each that the others have run a day without, if that is longer than any gap that it has had."""
    heard = heard.sort_values("heard")
    last, newest = heard.groupby("number")["heard"].max(), heard["heard"].max()
    longest_gap = heard.groupby("number")["heard"].diff().groupby(heard["number"]).max()
    stopped = last[(newest - last >= SILENT_SATELLITE) & ~(newest - last <= longest_gap)]
    return [
        f"No message about {satellite.label} since about {time_words(stopped[satellite.number])}, while other "
        "satellites' go on. Check that it is still being screened."
        for satellite in fleet
        if satellite.number in stopped.index
    ]
