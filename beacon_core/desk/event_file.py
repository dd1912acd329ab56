"""All that is needed to decide on one event: its situation, its forecast and its plan."""

from dataclasses import dataclass

import pandas as pd

from beacon_core.desk.board import Board
from beacon_core.desk.datasets import DataKind
from beacon_core.errors import BeaconError
from beacon_core.model.question import Question
from beacon_core.schema import texts
from beacon_core.triage.advice import Situation, expected_messages, mobility_of
from beacon_core.triage.event_detail import EventDetail
from beacon_core.triage.flags import withheld_words
from beacon_core.triage.plans import Plan, may_hold_the_burn
from beacon_core.triage.settings import Settings


@dataclass(frozen=True, eq=False)
class EventFile:
    board: Board
    horizon: str
    detail: EventDetail
    situation: Situation

    @property
    def event(self) -> pd.Series:
        return self.situation.event

    @property
    def plan(self) -> Plan | None:
        return self.event["plan"]

    @property
    def settings(self) -> Settings:
        return self.board.desk.settings.for_event(self.event)

    @property
    def is_timed(self) -> bool:
        return _clock_applies(self.board, self.event, self.horizon)

    @property
    def now(self) -> pd.Timestamp:
        """Return the clock or, where none applies, the time of the newest message. NaT for an event without dates."""
        return self.board.now if self.is_timed else self.event["tca"] - pd.Timedelta(days=self.situation.now_days)

    @property
    def why_no_forecast(self) -> str:
        """Empty if there is one. A chance assumes more tracking, so it must not calm an event that gets none."""
        if self.event["withheld"]:
            return withheld_words(self.event, self.board.models)
        has_stopped = self.situation.schedule.has_stopped and self.event["question"] == Question.FINAL_RISK
        return "its messages have stopped: go by Pc" if has_stopped else ""

    def age_days(self, lead_days: float) -> float:
        """Of a message that was written that long before TCA."""
        return lead_days - self.situation.now_days


def find_event(board: Board, name: str) -> pd.DataFrame:
    """Return an event's row of the queue. In a workspace, it may go by an id that it had before a join."""
    stored = board.desk.store.find_event(name) if board.data.kind is DataKind.WORKSPACE else None
    queue = board.queue(with_past=True)
    row = queue[queue["event_id"] == (stored.event_id if stored else name)]
    if row.empty:
        some = f" The first in the queue: {', '.join(queue['event_id'][:3])}." if len(queue) else ""
        raise BeaconError(f"There is no event {name} in {board.data.words} at this time.{some}")
    return row


def open_event(board: Board, event: pd.Series, horizon: str) -> EventFile:
    """`event` is a row of the queue. Without a clock, it is taken as it stood at its newest message."""
    detail, settings = board.describe(event, horizon), board.desk.settings.for_event(event)
    now_days, deadline_days = float(event["time_to_tca"]), settings.limits.deadline_days
    if _clock_applies(board, event, horizon):
        now_days = (event["ends"] - board.now) / pd.Timedelta(days=1)
        now_days = min(now_days, max((event["tca"] - board.now) / pd.Timedelta(days=1), 0))

    messages, standing = detail.messages, detail.standing
    own_series = messages[texts(messages, "series") == standing["series"].iloc[0]]
    schedule = expected_messages(own_series["time_to_tca"].to_numpy(), now_days, deadline_days)
    mobility = mobility_of(messages, "t"), mobility_of(messages, "c")
    own = messages[may_hold_the_burn(messages, event["plan"])] if event["plan"] else messages[:0]
    burn_fails = bool((own.drop_duplicates("series", keep="last")["pc"] >= settings.red_pc).any())
    situation = Situation(event, now_days, deadline_days, schedule, mobility, board.all_past, burn_fails)
    return EventFile(board, horizon, detail, situation)


def _clock_applies(board: Board, event: pd.Series, horizon: str) -> bool:
    return board.as_of is not None and not board.all_past and horizon == "latest" and pd.notna(event["tca"])
