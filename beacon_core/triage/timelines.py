"""The first stage of the queue: turn messages into one row for each event, as it is known at a moment.

`build_timelines` decides which messages count at that moment, and takes the governing Pc from them.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa

from beacon_core.events.governing import Bands, GoverningTimeline
from beacon_core.events.identity import identified_pairs
from beacon_core.events.public_feed import PublicFeed
from beacon_core.events.series import own_series
from beacon_core.events.timeline import Snapshots
from beacon_core.schema import column_of, is_simulated, numbers, texts, times
from beacon_core.triage import columns

MAX_CLOCK_SKEW = pd.Timedelta(minutes=5)


@dataclass(frozen=True)
class Moment:
    """The point of view of a queue: its time, its horizon and the limits of its bands.

    Messages written after `as_of` are hidden, and None hides none. `horizon` looks back from each event's TCA.

    At a `live` moment, a message with a later date has already arrived, so its date must be wrong. It counts at once if
    it is red or makes its event worse. Otherwise it is hidden until its date.
    """

    as_of: pd.Timestamp | None = None
    live: bool = False
    horizon: str = "latest"
    bands: Bands = field(default_factory=Bands)


@dataclass(frozen=True, eq=False)
class Timelines:
    """Some events at a moment, with their messages.

    `known` marks the messages that count, and `timeline` uses only those. `events` has columns.TIMELINE.

    `absent` has a row for every event, by id. `hidden` counts its messages that were written after the moment.
    `left_out` is true if it has messages, but none by the horizon.
    """

    messages: pd.DataFrame
    moment: Moment
    timeline: GoverningTimeline
    known: np.ndarray
    events: pd.DataFrame
    absent: pd.DataFrame

    def governing_messages(self) -> pd.DataFrame:
        """Return each event's governing message."""
        return self.messages.iloc[self.events["governing_row"]]

    def snapshots(self) -> Snapshots:
        """Return the message shown for each event, with the feed's silence since then."""
        return Snapshots(*(self.events[name].to_numpy() for name in ("row", "silence_hours", "lapsed")))


def written_by(messages: pd.DataFrame, as_of: pd.Timestamp | None) -> np.ndarray:
    """Mark the messages that existed at a time. One without a creation time always did."""
    return np.ones(len(messages), dtype=bool) if as_of is None else ~(times(messages, "created") > as_of).to_numpy()


def build_timelines(messages: pd.DataFrame, moment: Moment, feed: PublicFeed | None = None) -> Timelines:
    """Return the events as they are known at a moment.

    Pass `feed` if there are public summaries besides these messages, since they show how long the feed has run.
    """
    everything = GoverningTimeline(messages, (feed or PublicFeed.of(messages)).until(moment.as_of), moment.bands)
    present = written_by(messages, moment.as_of)
    if moment.live and not present.all():
        present = present | _worse_ahead(everything, present)
    present = present & ~_overtaken(messages, everything, present)
    known = present & everything.known_at(moment.horizon)
    timeline = everything.limited_to(known)
    events = _events(messages, timeline, known, moment.horizon)

    def count(marked: np.ndarray) -> np.ndarray:
        return np.bincount(timeline.event[marked], minlength=timeline.event_count)

    absent = {"hidden": count(~present), "left_out": (count(present) > 0) & (count(known) == 0)}
    ids = messages["event_id"][np.diff(timeline.event, prepend=-1) != 0]
    return Timelines(messages, moment, timeline, known, events, pd.DataFrame(absent, index=ids))


def timelines_before_tca(
    messages: pd.DataFrame, everything: GoverningTimeline, allowed: np.ndarray, days: np.ndarray
) -> Timelines:
    """Return each event as it was known some `days` before its TCA, from the `allowed` messages. Each has its own."""
    known = allowed & (everything.days >= days[everything.event])
    timeline = everything.limited_to(known)
    return Timelines(messages, Moment(), timeline, known, _events(messages, timeline, known, days), pd.DataFrame())


def could_govern(messages: pd.DataFrame, moment: Moment) -> np.ndarray:
    """Mark the messages whose Pcs a queue of files at that moment may show."""
    timeline, present = GoverningTimeline(messages, bands=moment.bands), written_by(messages, moment.as_of)
    return timeline.could_govern(present & timeline.known_at(moment.horizon)) | (~present & moment.live)


def newest_candidates(messages: pd.DataFrame, timeline: GoverningTimeline, known: np.ndarray) -> np.ndarray:
    """Return the newest known message of each candidate burn."""
    rows = np.flatnonzero(known & timeline.candidate)
    if len(rows) == 0:
        return rows
    burns = pd.DataFrame({"event": timeline.event[rows], "name": own_series(messages.iloc[rows]).array})
    return rows[~burns.duplicated(keep="last")]


def _worse_ahead(timeline: GoverningTimeline, present: np.ndarray) -> np.ndarray:
    """Return the future-dated messages that must count now, because they are red or make their event worse."""
    so_far = timeline.limited_to(present)
    rows = so_far.snapshot_rows("latest", present)
    to_beat = np.full(timeline.event_count, np.nan)
    to_beat[timeline.event[rows]] = np.nan_to_num(so_far.governing_risk_of(rows), nan=-np.inf)

    risk = np.where(timeline.usable, timeline.checked_risk, -np.inf)
    ahead = np.flatnonzero(~present)
    ahead = ahead[np.lexsort((risk[ahead], timeline.series[ahead]))]
    worst = ahead[np.diff(timeline.series[ahead], append=-1) != 0]
    admitted = np.zeros(len(present), dtype=bool)
    admitted[worst] = timeline.is_red[worst] | ~(risk[worst] <= to_beat[timeline.event[worst]])
    return admitted


def _overtaken(messages: pd.DataFrame, timeline: GoverningTimeline, present: np.ndarray) -> np.ndarray:
    """Mark the misdated messages that would hide a worse one.

    For example, a green arrives at 10:00 but is dated 14:00, and a red is written at 12:00. The red is really the
    newer, so the green is ignored.
    """
    created, arrived = times(messages, "created"), times(messages, "arrived")
    misdated = (created > arrived + MAX_CLOCK_SKEW).to_numpy()
    overtaken = np.zeros(len(messages), dtype=bool)
    if (misdated & present).any():
        rows = pd.DataFrame(
            {"event": timeline.event, "risk": timeline.checked_risk, "created": created, "arrived": arrived}
        )
        suspects, sound = rows[misdated & present].reset_index(names="row"), rows[~misdated & present & timeline.usable]
        pairs = suspects.merge(sound, on="event", suffixes=("", "_sound"))
        in_between = pairs["created_sound"].between(pairs["arrived"], pairs["created"])
        overtaken[pairs["row"][in_between & (pairs["risk_sound"] > pairs["risk"])]] = True
    return overtaken


def _trends(timeline: GoverningTimeline, known: np.ndarray, rows: np.ndarray) -> pd.arrays.ArrowExtensionArray:
    """Return for each of these messages a list: the governing risk after each known message of its series."""
    starts = np.searchsorted(timeline.series[known], np.arange(timeline.series.max(initial=0) + 2))
    by_series = pa.ListArray.from_arrays(starts.astype("int32"), timeline.governing_risk[known].astype("float32"))
    return pd.arrays.ArrowExtensionArray(by_series.take(timeline.series[rows]))


def _events(
    messages: pd.DataFrame, timeline: GoverningTimeline, known: np.ndarray, horizon: str | np.ndarray
) -> pd.DataFrame:
    """Return one row for each event that has a known message, with columns.TIMELINE."""
    rows, governing_row, governing_risk, quality_flag, may_hide_red = timeline.governing_pc(known)
    snapshots = timeline.snapshots_at(rows, horizon, known)
    shown, event = messages.iloc[rows].reset_index(drop=True), timeline.event[rows]
    newest, contending = timeline.newest_rows(known), timeline.contending_rows(known)
    every, flown = np.flatnonzero(known), np.flatnonzero(timeline.without_candidates(known))

    def by_event(values: np.ndarray | pd.Series, among: np.ndarray, how: str) -> pd.Series:
        chosen = pd.Series(values).iloc[among]
        return chosen.groupby(timeline.event[among]).agg(how).reindex(event).reset_index(drop=True)

    created, candidates = times(messages, "created"), newest_candidates(messages, timeline, known)
    # Providers disagree on TCA by minutes, and an event is not over until all say so.
    ends = by_event(times(messages, "tca"), newest, "max").fillna(by_event(times(messages, "ends"), every, "min"))
    name, number, mission = (texts(shown, column).replace("", np.nan) for column in ("t_name", "t_id", "mission_id"))
    secondary = texts(shown, "c_name").replace("", np.nan).fillna(texts(shown, "c_id"))
    events = pd.DataFrame(
        {
            "event": event,
            "event_id": shown["event_id"],
            "row": rows,
            **{name: column_of(shown, name) for name in columns.FROM_THE_MESSAGE},
            "series": own_series(shown),
            "satellite": name.fillna(number).fillna("Mission " + mission).fillna(""),
            "secondary": secondary,
            "pair": identified_pairs(shown),
            "simulated": is_simulated(shown),
            "time_to_tca": by_event(timeline.days, newest, "min"),
            "ends": ends,
            "usable": timeline.usable[rows],
            "message_risk": timeline.checked_risk[rows],
            "governing_risk": governing_risk,
            "quality_flag": quality_flag,
            "may_hide_red": may_hide_red,
            "red_candidate": np.isin(event, timeline.event[candidates[timeline.is_red[candidates]]]),
            "governing_row": governing_row,
            "governing_since": created.iloc[governing_row].array,
            "trend": _trends(timeline, known, rows),
            "mildest_risk": by_event(timeline.governing_risk, contending, "min"),
            "peak_risk": by_event(timeline.governing_risk, flown, "max"),
            "newest_created": by_event(created, newest, "max"),
            "last_arrival": by_event(numbers(messages, "arrival"), every, "max").fillna(0),
            "only_summaries": timeline.only_summaries(known)[event],
            "silence_hours": snapshots.silence_hours,
            "lapsed": snapshots.lapsed,
        }
    )
    return columns.declared(events, columns.TIMELINE)
