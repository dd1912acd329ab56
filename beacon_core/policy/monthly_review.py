"""How the team has done: its reds, how promptly they were decided, and the dismissals that turned out wrong."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from beacon_core.evaluation.track_record import month_of
from beacon_core.schema import times
from beacon_core.triage.decisions import Status, was_seen
from beacon_core.triage.queue import object_names
from beacon_core.triage.settings import Band, Settings, deadlines
from beacon_core.triage.timelines import Timelines


@dataclass(frozen=True, eq=False)
class MonthlyReview:
    """The red events of a record, and the dismissals that turned out wrong.

    `reds` has a row for each event that was ever red: `month`, `satellite`, `due` and `in_time`. It is due if a red
    message had arrived before its deadline, and that deadline has passed. It is in time if it was also decided, while
    red, by the deadline. `dismissed` has a row for each dismissed event for which a red message came later.
    """

    reds: pd.DataFrame
    dismissed: pd.DataFrame

    def months(self) -> list[str]:
        """Return the months that have a red event, newest first."""
        return sorted(set(self.reds["month"]) - {""}, reverse=True)

    def of_month(self, month: str | None) -> "MonthlyReview":
        """Return the review of one month, or the whole review for None."""
        if month is None:
            return self
        return MonthlyReview(*(rows[rows["month"] == month] for rows in (self.reds, self.dismissed)))

    def by(self, column: str) -> pd.DataFrame:
        """Return the counts `reds`, `due` and `in_time` for each value of a column, "month" or "satellite"."""
        groups = self.reds.groupby(column)
        return groups[["due", "in_time"]].sum().assign(reds=groups.size())[["reds", "due", "in_time"]].reset_index()


def red_events(timelines: Timelines, decisions: pd.DataFrame) -> pd.DataFrame:
    """Return by id the events that were ever red, with `month`, `objects`, `first_red` and `later_pc`.

    `first_red` is when a red message was first at hand. `later_pc` is the highest red Pc after a dismissal, if any.
    """
    timeline, events = timelines.timeline, timelines.events
    red_messages = timelines.messages[timeline.without_candidates(timelines.known) & timeline.is_red]
    created, arrived = times(red_messages, "created"), times(red_messages, "arrived")
    first_red = created.mask(arrived > created, arrived).groupby(red_messages["event_id"]).min()

    dismissals = _first_dismissals(decisions)
    dismissed = red_messages[red_messages["event_id"].isin(dismissals.index)]
    unseen = dismissed[~was_seen(dismissed, dismissals, dismissed["event_id"])]
    later_pc = np.power(10.0, unseen.groupby("event_id")["risk"].max())

    events = events.assign(month=month_of(events["tca"]), objects=object_names(events))
    reds = events[events["event_id"].isin(first_red.index)].set_index("event_id")
    return reds.assign(first_red=first_red.reindex(reds.index), later_pc=later_pc.reindex(reds.index))


def review_events(
    reds: pd.DataFrame, decisions: pd.DataFrame, settings: Settings, now: pd.Timestamp, since: pd.Timestamp | None
) -> MonthlyReview:
    """Compare the team's decisions with the `red_events`. An event counts as red no earlier than `since`."""
    first_decided = decisions[decisions["band"] == Band.RED].groupby("event_id")["decided_at"].min()
    deadline = deadlines(reds.join(settings.own_limits(reds)))
    due = (reds["first_red"].clip(lower=since) < deadline) & (deadline <= now)
    in_time = due & (first_decided.reindex(reds.index) <= deadline)

    later_red = reds.loc[reds["later_pc"].notna(), ["later_pc", "month", "objects"]]
    dismissed = _first_dismissals(decisions)[["decided_at", "name", "note", "band", "pc"]].join(later_red, how="inner")
    return MonthlyReview(
        reds[["month", "satellite"]].assign(due=due, in_time=in_time), dismissed.reset_index(names="event_id")
    )


def _first_dismissals(decisions: pd.DataFrame) -> pd.DataFrame:
    return decisions[decisions["status"] == Status.DISMISS].drop_duplicates("event_id").set_index("event_id")
