"""Figures that span several events: of one satellite, or of the repeated passes of one pair of objects.

`by_satellite` totals each satellite's open events, and `link_passes` sums the Pcs of a pair's passes.
`silent_satellites` warns of a satellite whose messages have stopped.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd

from beacon_core.events.fleet import Fleet, Satellite
from beacon_core.events.identity import object_keys, object_numbers
from beacon_core.formatting import format_pc, format_time
from beacon_core.schema import DAY_S, RISK_FLOOR, seconds
from beacon_core.triage.settings import Band

# Passes of one pair are linked if each is within this of the next, which is as far as a screening looks.
PASSES_WITHIN_DAYS = 7
SILENT_SATELLITE = pd.Timedelta(hours=24)


_SILENCES_NAMED = 4
SILENCE_WINDOW = pd.Timedelta(days=30)


def with_consistent_names(events: pd.DataFrame) -> pd.DataFrame:
    """Give a catalogue number the same name in `satellite` and `secondary` throughout, so that its events add up."""
    numbers = [object_keys(events, side) for side in "tc"]
    names = pd.Series(pd.concat([events["t_name"], events["c_name"]]).array, pd.concat(numbers))
    names = names[(names != "") & names.index.str.isdigit()].sort_values()
    names = names[~names.index.duplicated()]
    satellite, secondary = (number.map(names).astype("str") for number in numbers)
    return events.assign(
        satellite=satellite.fillna(events["satellite"]), secondary=secondary.fillna(events["secondary"])
    )


def involving(events: pd.DataFrame, satellites: Collection[str]) -> pd.Series:
    """Tell which events have one of those satellites as either object."""
    return events["satellite"].isin(satellites) | events["secondary"].isin(satellites)


def satellite_names(events: pd.DataFrame, fleet: Fleet) -> list[str]:
    """Return every primary, and each satellite of the fleet that is a secondary."""
    names = set(events["satellite"].unique())
    if fleet:
        names |= set(events["secondary"][object_keys(events, "c").isin([each.number for each in fleet])])
    return sorted(names - {""})


def by_satellite(queue: pd.DataFrame, names: list[str], now: pd.Timestamp | None) -> pd.DataFrame:
    """Return a row for each named satellite that has an open event, by falling total Pc.

    `queue` has columns.DECIDED. A deadline that has passed is still the next while its red awaits a decision.
    """
    names_and_numbers = ["satellite", "secondary", "t_id", "c_id"]
    events = queue.loc[
        ~queue["past"], [*names_and_numbers, "band", "counts_as_red", "pc", "pc_with_plan", "deadline", "pending"]
    ]
    second = events["secondary"]
    as_secondary = events.assign(satellite=second, number=object_numbers(events, "c"))[second != events["satellite"]]
    events = pd.concat([events.assign(number=object_numbers(events, "t")), as_secondary])
    events = events[events["satellite"].isin(names)]
    counts = {"events": True, "reds": events["counts_as_red"], "unknown": events["band"] == Band.UNKNOWN}
    is_due = (events["deadline"] >= (now or events["deadline"])) | (counts["reds"] & events["pending"])
    groups = events.assign(**counts, due=events["deadline"].where(is_due)).groupby("satellite")
    rows = groups[list(counts)].sum()
    rows["summed_pc"] = groups["pc"].sum(min_count=1).clip(upper=1)
    rows["next_deadline"] = groups["due"].min().fillna(groups["deadline"].max())
    rows["pc_with_plan"] = groups["pc_with_plan"].sum(min_count=1).clip(upper=1)
    rows["number"] = groups["number"].max()
    # The higher of the two totals counts, so that a plan neither hides a satellite nor makes it worse unseen.
    worst = rows[["summed_pc", "pc_with_plan"]].max(axis=1)
    return (
        rows.assign(worst=worst).sort_values(["worst", "unknown"], ascending=False).drop(columns="worst").reset_index()
    )


def link_passes(events: pd.DataFrame, now: pd.Timestamp | None) -> pd.DataFrame:
    """Return `first_pass`, `passes`, `passes_pc` and `leads_passes` for each event, as columns.RANKED has them."""
    if events["pair"].is_unique:
        alone = {"first_pass": "", "passes": 1, "passes_pc": np.nan, "leads_passes": False}
        return pd.DataFrame(alone, index=events.index)
    is_open = (events["pair"] != "") & (now is None or ~(events["ends"] < now))
    passes = events.loc[is_open, ["event_id", "pair", "tca", "governing_risk", "red_risk"]]
    passes = passes[passes["pair"].duplicated(keep=False)].sort_values(["pair", "tca", "event_id"])
    is_apart = np.diff(seconds(passes["tca"]), prepend=np.nan) > PASSES_WITHIN_DAYS * DAY_S
    runs = passes.assign(pc=10 ** passes["governing_risk"].astype(float).replace(RISK_FLOOR, -np.inf))
    runs = runs.groupby(((passes["pair"] != passes["pair"].shift()) | is_apart).cumsum())
    total, count = runs["pc"].transform("sum").clip(upper=1), runs["pc"].transform("size")
    is_worst = runs["pc"].rank(method="first", ascending=False) == 1
    is_red = total >= 10 ** passes["red_risk"]
    is_linked = count > 1
    return pd.DataFrame(
        {
            "first_pass": runs["event_id"].transform("first")[is_linked].reindex(events.index, fill_value=""),
            "passes": count.reindex(events.index, fill_value=1),
            "passes_pc": total.where(is_linked & (runs["pc"].transform("count") > 0)).reindex(events.index),
            "leads_passes": (is_linked & is_worst & is_red).reindex(events.index, fill_value=False),
        }
    )


def describe_passes(passes: int, passes_pc: float, leads_passes: bool) -> str:
    """Return the flag of a linked pass."""
    together = f"together up to {format_pc(passes_pc)}" if passes_pc >= 0 else "none with a Pc"
    return f"worst of {passes} passes, red {together}" if leads_passes else f"one of {passes} passes, {together}"


class Silence(NamedTuple):
    """A satellite of the fleet about which no message has come `since` a time."""

    satellite: Satellite
    since: pd.Timestamp

    @property
    def key(self) -> str:
        """What is stored when it is acknowledged. A later silence of the same satellite has another."""
        return f"{self.satellite.number}@{self.since:%Y%m%d%H}"


def describe_silences(silences: list[Silence]) -> list[str]:
    """Return one warning for all the silences, or none if there are none."""
    if not silences:
        return []
    names = ", ".join(each.satellite.label for each in silences[:_SILENCES_NAMED])
    more = f" and {len(silences) - _SILENCES_NAMED} more" if len(silences) > _SILENCES_NAMED else ""
    since, which = format_time(max(each.since for each in silences)), "it is" if len(silences) == 1 else "they are"
    return [f"No message about {names}{more} since about {since}. Check that {which} still being screened."]


def silent_satellites(fleet: Fleet, heard: pd.DataFrame) -> list[Silence]:
    """Return the satellites of the fleet whose messages have stopped while the others' go on.

    The silence must last a day, and be longer than any gap that the satellite has had. `heard` is from
    `Workspace.message_hours`.
    """
    heard = heard.sort_values("heard")
    last, newest = heard.groupby("number")["heard"].max(), heard["heard"].max()
    longest_gap = heard.groupby("number")["heard"].diff().groupby(heard["number"]).max()
    stopped = last[(newest - last >= SILENT_SATELLITE) & ~(newest - last <= longest_gap)]
    return [Silence(satellite, stopped[satellite.number]) for satellite in fleet if satellite.number in stopped.index]
