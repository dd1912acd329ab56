"""What has happened to each event since the last shift, as records."""

from dataclasses import dataclass
from enum import Enum

import numpy as np
import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.events.silence import PublicFeed
from beacon_core.schema import numbers, risk_from_pc, times
from beacon_core.triage.decisions import Verdicts
from beacon_core.triage.forecast import forecast_events
from beacon_core.triage.history import Moment, build_histories, written_by
from beacon_core.triage.queue import rank_events
from beacon_core.triage.settings import Band
from beacon_core.triage.worsening import MARKED_CHANCE_RISE, CloseUp, Earlier, Worsening, find_worsenings

SILENT_AFTER = pd.Timedelta(hours=24)


class ChangeKind(Enum):
    """The values are those of the handover's CSV, which is public."""

    NEW = "new"
    WORSENED = "escalated"
    EASED = "eased"
    SILENT = "gone quiet"
    REOPENED = "reopened"
    PAST = "past TCA"

    @property
    def label(self) -> str:
        """For people, who would take "escalated" for the decision."""
        return "worsened" if self is ChangeKind.WORSENED else self.value


@dataclass(frozen=True)
class Easing:
    band_before: Band
    band_after: Band
    by_upgrade: bool = False

    def in_words(self) -> str:
        cause = " when an upgrade of BEACON read its messages again" if self.by_upgrade else ""
        return f"band went from {self.band_before} to {self.band_after}{cause}"


@dataclass(frozen=True)
class Change:
    event: int
    kind: ChangeKind
    detail: Worsening | Easing | None = None


@dataclass(frozen=True)
class HandedOver:
    """When a shift ended, and the last arrival that its report held."""

    at: pd.Timestamp
    last_arrival: int
    given_by: str = ""
    note: str = ""
    accepted_by: str = ""


@dataclass(frozen=True)
class Period:
    """If it starts at a handover, that is `opened_by`."""

    since: pd.Timestamp
    until: pd.Timestamp
    opened_by: HandedOver | None = None

    def __post_init__(self) -> None:
        if self.since > self.until:
            since, until = (f"{time:%Y-%m-%d %H:%M}" for time in (self.since, self.until))
            raise BeaconError(f"The handover would start at {since}, after its end at {until}.")

    def seen(self, messages: pd.DataFrame) -> np.ndarray:
        written = written_by(messages, self.since)
        if self.opened_by is not None:
            return written & ~(numbers(messages, "arrival") > self.opened_by.last_arrival)
        arrived = times(messages, "arrived")
        came_later = (arrived > self.since).to_numpy()
        if came_later.all():
            # All of it was imported afterwards, as for a replay, so only the messages' own dates can tell.
            came_later = times(messages, "created").isna().to_numpy()
        return written & ~came_later


def find_changes(verdicts: Verdicts, period: Period) -> list[Change]:
    """In the order of ChangeKind. An event that is over has no change but that, and none if it was over before."""
    close_up = verdicts.close_up
    queue = close_up.events
    ahead = queue[~(queue["ends"] < period.until)]
    earlier = _at_the_start(close_up, period, ahead.index.to_numpy())
    severity = close_up.severity(risk_from_pc(ahead["pc"][earlier.event].to_numpy()), earlier.event)
    is_known = (severity != Band.UNKNOWN.severity) & (earlier.severity != Band.UNKNOWN.severity)
    eased = np.flatnonzero((severity < earlier.severity) & is_known)
    silent = (ahead["last_heard"] + SILENT_AFTER).between(period.since, period.until)
    past = queue["ends"].between(period.since, period.until, inclusive="left")

    changes = [Change(event, ChangeKind.NEW) for event in ahead.index.difference(earlier.event)]
    changes += [Change(event, ChangeKind.WORSENED, how) for event, how in find_worsenings(close_up, earlier).items()]
    for at in eased:
        easing = Easing(Band.of_severity(earlier.severity[at]), Band.of_severity(severity[at]))
        changes.append(Change(int(earlier.event[at]), ChangeKind.EASED, easing))
    changes += [Change(event, ChangeKind.SILENT) for event in ahead.index[silent]]
    for event, how in verdicts.reopenings.items():
        is_news = how.row is None or not earlier.seen[how.row] or verdicts.last.at[event, "decided_at"] > period.since
        if is_news and event in ahead.index:
            changes.append(Change(event, ChangeKind.REOPENED, how))
    return changes + [Change(event, ChangeKind.PAST) for event in queue.index[past]]


def eased_by_upgrade(close_up: CloseUp, risk_before: pd.Series) -> list[Change]:
    """Return a change for each event that is milder than an upgrade found it. `risk_before` is by event id."""
    queue = close_up.events[close_up.events["event_id"].isin(risk_before.index)].reset_index()
    before = close_up.severity(risk_before[queue["event_id"]].to_numpy(), queue["event"].to_numpy())
    return [
        Change(event, ChangeKind.EASED, Easing(Band.of_severity(severity), Band(band), by_upgrade=True))
        for event, band, severity in zip(queue["event"], queue["band"], before, strict=True)
        if Band(band).severity < severity
    ]


def _at_the_start(close_up: CloseUp, period: Period, events: np.ndarray) -> Earlier:
    """Those of the events that the last shift knew, as it saw them."""
    histories = close_up.histories
    seen = period.seen(histories.messages) & histories.known
    then, feed = histories.timeline.limited_to(seen), histories.timeline.feed.until(period.since)
    stood = then.in_force(seen)
    asked = np.isin(then.event[stood.rows], events)
    rows, risk = stood.rows[asked], stood.risk[asked]
    event, lapsed = then.event[rows], then.with_feed(feed).as_they_stood(rows, "latest", seen).lapsed
    chance = _chances_then(close_up, seen, feed).reindex(event).to_numpy()
    no = np.zeros(len(event), dtype=bool)
    return Earlier(
        seen, event, risk, close_up.severity(risk, event), chance, lapsed, manoeuvred=no, withdrawn=no, joined=no
    )


def _chances_then(close_up: CloseUp, seen: np.ndarray, feed: PublicFeed) -> pd.Series:
    """By event number. Scoring is slow, so only for those with news whose chance is high enough to have risen."""
    histories, queue = close_up.histories, close_up.events.reset_index()
    likely = queue[queue["last_chance"] >= MARKED_CHANCE_RISE]
    event = histories.timeline.event
    changed = np.intersect1d(likely["event"], event[histories.known & ~seen])
    messages = histories.messages[seen & np.isin(event, changed)].reset_index(drop=True)
    if messages.empty:
        return pd.Series(dtype=float)
    forecast = forecast_events(
        build_histories(messages, Moment(bands=close_up.ranking.settings.bands), feed), close_up.ranking.forecast.models
    )
    # Another model's chance is of something else.
    both = likely.merge(
        rank_events(forecast, close_up.ranking.settings).queue, on=["event_id", "question"], suffixes=("", "_then")
    )
    return both.set_index("event")["probability_then"]
