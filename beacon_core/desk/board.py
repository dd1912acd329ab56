"""One dataset on the desk, with its models, at one moment: its queue, its events and its handover.

Each stage is cached by its real arguments, so a control that changes only the last stage rescores nothing.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from beacon_core.desk.datasets import DataKind, Dataset, Traffic
from beacon_core.desk.desk import Desk
from beacon_core.desk.live import close_up, forecast_of, verdicts_of
from beacon_core.desk.scoring import Scoring
from beacon_core.desk.work import shared_cache
from beacon_core.errors import BeaconError
from beacon_core.events.timeline import horizon_phrase
from beacon_core.model.bundle import Models
from beacon_core.model.labels import label_events, label_summaries
from beacon_core.model.question import PUBLISHED_FROM_RISK, Question
from beacon_core.schema import DEFAULT_THRESHOLD, is_summary
from beacon_core.triage.alarms import Alarm, AlarmKind, event_alarms, feed_alarms
from beacon_core.triage.changes import HandedOver, Period
from beacon_core.triage.decisions import apply_decisions, reviews_used, weigh_decisions
from beacon_core.triage.event_detail import EventDetail, describe_event, endings
from beacon_core.triage.forecast import COLUMNS_READ, Forecast
from beacon_core.triage.handover import Handover, ReportFiles, build_handover
from beacon_core.triage.history import Histories, Moment, build_histories
from beacon_core.triage.queue import Ranking, numbered, rank_events
from beacon_core.triage.settings import Settings
from beacon_core.triage.team import SATELLITES_COMPARED_OVER, silent_satellites

# While the clock runs, a queue that is this old still serves. So an alarm for a deadline may come this much later.
_QUEUE_LASTS = "10s"


@dataclass(frozen=True, eq=False)
class _Ledger:
    """Decisions and remarks as they were at one revision of the store, with the id of the newest of each."""

    newest: tuple[int, int]
    decisions: pd.DataFrame
    remarks: pd.DataFrame


@dataclass(frozen=True, eq=False)
class _Weighed:
    """The verdicts, in a form by which a cache can go."""

    by_id: pd.DataFrame


@dataclass(frozen=True)
class Board(Scoring):
    """A scoring on a desk, which adds its decisions and keeps its results."""

    desk: Desk

    @property
    def now(self) -> pd.Timestamp:
        return self.desk.clock.real() if self.as_of is None else self.as_of

    def is_look_back(self, horizon: str) -> bool:
        """Whether live events are shown as they once stood. A finished table has no present to hide."""
        return horizon != "latest" and not self.data.finished

    def forecast(self, horizon: str = "latest") -> Forecast:
        return _forecast(self.data, self.models, self.moment(horizon))

    def ranking(self, horizon: str = "latest", order: str = "model") -> Ranking:
        return _ranking(self.forecast(horizon), self.settings, order, self.ranked_at)

    def queue(self, horizon: str = "latest", order: str = "model", *, with_past: bool = False) -> pd.DataFrame:
        """Return the queue with columns.DECIDED. Past events come last."""
        ledger, now = self._ledger, None if self.all_past else self.as_of
        verdicts = _verdicts(self.data, self.models, self.moment(horizon), self.settings, ledger, len(self.decisions))
        now = now.floor(_QUEUE_LASTS) if now is not None and self.live else now
        return _queue(self.ranking(horizon, order), verdicts, ledger, len(self.remarks), now, with_past)

    def of_events(self, ids: Iterable[str]) -> Dataset:
        """Return the messages of a few events."""
        return _of_events(self.data, tuple(ids))

    def histories(self, ids: Iterable[str], horizon: str) -> Histories:
        return _histories(self.of_events(ids), self.moment(horizon))

    @cached_property
    def remarks(self) -> pd.DataFrame:
        return self.made_by_now(self._ledger.remarks, "at")

    @cached_property
    def decisions(self) -> pd.DataFrame:
        """Oldest first."""
        return self.made_by_now(self._ledger.decisions, "decided_at")

    @cached_property
    def _ledger(self) -> _Ledger:
        return _ledger(
            self.desk, self.data, self.desk.store.revision().decisions, self.now.floor("D") - pd.Timedelta(days=1)
        )

    @property
    def newest_entries(self) -> tuple[int, int]:
        """The ids of the newest decision and the newest remark that this board knows of."""
        return self._ledger.newest

    def reviews_used(self) -> int:
        return reviews_used(self.decisions, self.now, self.desk.settings)

    def past_events(self, horizon: str) -> int:
        if self.data.kind is DataKind.WORKSPACE:
            return self.desk.store.contents(self.desk.now()).past_events
        return int((self.forecast(horizon).events["ends"] < self.now).sum())

    def endings(self) -> pd.DataFrame:
        return _endings(self.data.whole(COLUMNS_READ), self.models, self.desk.clock.real().floor("h"))

    def ending(self, event_id: str) -> pd.Series:
        return _endings_of(self.of_events([event_id]), self.models, self.desk.clock.real()).iloc[0]

    def describe(self, event: pd.Series, horizon: str) -> EventDetail:
        """Return the detail of a row of the queue."""
        history = self.histories([event["event_id"]], horizon)
        if history.events.empty:
            raise BeaconError(
                f"Event {event['event_id']} has just been undone or joined with another. Reload the page."
            )
        return describe_event(history, self.models.of_event(event), event["base_rate"], event["red_risk"])

    def warnings(self, horizon: str = "latest") -> list[str]:
        return self._warnings(self.forecast(horizon))

    def _warnings(self, forecast: Forecast) -> list[str]:
        horizon, found = forecast.horizon, [*forecast.warnings, *self.future_warnings(self.desk.clock.real())]
        if self.data.kind is DataKind.WORKSPACE and self.desk.settings.fleet:
            found += self._silent_satellites()
        if self.is_look_back(horizon):
            found.append(
                f"This is a look-back {horizon_phrase(horizon)}. Newer messages, and any red that they bring, are "
                "hidden. To see events as they stand, set Horizon to latest, under More or in the sidebar."
            )
        return found

    def _silent_satellites(self) -> list[str]:
        """This reads a month of messages. A silence takes hours to begin, but one message ends it."""
        hour, newest = self.now.ceil("h"), self.moment("latest").as_of
        if not _silent_satellites(self.desk, hour, newest and newest.floor("h")):
            return []
        return _silent_satellites(self.desk, hour, self.data)

    def system_alarms(self) -> list[Alarm]:
        """Return the alarms about the model, the feed and the watcher."""
        alarms = [Alarm(AlarmKind.NO_MODEL, self.models.failure)] if self.models.failure else []
        if self.data.kind is DataKind.WORKSPACE:
            alarms += feed_alarms(self.desk.store.last_fresh(self.now), self.now)
            alarms += self.desk.watcher_alarms() if self.live else []
        return alarms

    def handover(self, period: Period) -> Handover:
        """Return the handover, which reads every message. The data must hold all that was open at its start."""
        whole = self.data.whole(COLUMNS_READ)
        moment = replace(self, data=whole).moment("latest")
        verdicts = weigh_decisions(_close_up(whole, self.models, moment, self.settings), self.decisions)
        ranking = _ranking(verdicts.close_up.ranking.forecast, self.settings, "model", self.ranked_at)
        queue = apply_decisions(ranking, verdicts.by_id(), self.remarks, period.until)
        alarms = event_alarms(queue) + self.system_alarms()
        risk_before = pd.Series(dtype=float)
        if self.data.kind is DataKind.WORKSPACE:
            alarms += self.desk.import_alarms()
            risk_before = self.desk.store.risk_before_upgrade()
        return build_handover(
            verdicts,
            queue,
            period,
            last_arrival=whole.last_arrival,
            alarms=alarms,
            warnings=self._warnings(ranking.forecast),
            handovers_before=self.desk.store.decisions.count_handovers(self.data.scope),
            risk_before_upgrade=risk_before,
        )

    def mark_handed_over(self, handover: Handover, files: ReportFiles) -> None:
        """Keep a report. The next period starts where it ends, whatever has arrived since it was made."""
        self.desk.guard()
        if self.data.kind is DataKind.WORKSPACE and handover.period.until > self.desk.clock.real():
            raise BeaconError("A handover cannot be marked in the future: the changes up to then would be skipped.")
        handed = HandedOver(handover.period.until, handover.last_arrival, handover.given_by, handover.note)
        self.desk.store.decisions.append_handover(self.data.scope, handed, files, handover.handovers_before)


def open_board(desk: Desk, data: Traffic, models: Models) -> Board:
    if data.kind is not DataKind.WORKSPACE and len(data.whole().creation_times) == 0:
        return Board(data, models, desk.settings, None, False, desk)
    live = desk.clock.set_to is None and data.kind is not DataKind.DEMO
    return Board(data, models, desk.settings, desk.now(data.kind), live, desk)


_forecast = shared_cache(4)(forecast_of)
_ranking = shared_cache(4)(rank_events)
_close_up = shared_cache(2)(close_up)


@shared_cache(8)
def _of_events(data: Traffic, ids: tuple[str, ...]) -> Dataset:
    return data.of_events(ids)


@shared_cache(8)
def _histories(data: Dataset, moment: Moment) -> Histories:
    return build_histories(data.messages, moment, data.feed)


@shared_cache(8)
def _ledger(desk: Desk, data: Traffic, revision: tuple, yesterday: pd.Timestamp) -> _Ledger:
    """`revision` stands for the store's decisions, so that they are read again only when there is a new one."""
    decisions = desk.decisions(data, open_at=min(data.first_end or yesterday, yesterday))
    return _Ledger((revision[0][0], revision[1][0]), decisions, desk.store.decisions.remarks(data.scope))


@shared_cache(4)
def _verdicts(
    data: Traffic, models: Models, moment: Moment, settings: Settings, ledger: _Ledger, count: int
) -> _Weighed:
    """Decisions are in order of time, so the first `count` are those that exist by the clock."""
    return _Weighed(verdicts_of(data, models, moment, settings, ledger.decisions[:count]))


@shared_cache(4)
def _queue(
    ranking: Ranking, verdicts: _Weighed, ledger: _Ledger, remarks: int, now: pd.Timestamp | None, with_past: bool
) -> pd.DataFrame:
    queue = apply_decisions(ranking, verdicts.by_id, ledger.remarks[:remarks], now)
    if not queue["past"].any():
        return queue
    return numbered(queue.sort_values("past", kind="stable") if with_past else queue[~queue["past"]])


@shared_cache(4)
def _silent_satellites(desk: Desk, now: pd.Timestamp, state: object) -> list[str]:
    """`state` stands for the store's messages."""
    fleet = desk.settings.fleet
    return silent_satellites(fleet, desk.store.hours_heard(fleet, now - SATELLITES_COMPARED_OVER, now))


@shared_cache(2)
def _endings(data: Dataset, models: Models, now: pd.Timestamp) -> pd.DataFrame:
    return _endings_of(data, models, now)


def _endings_of(data: Dataset, models: Models, now: pd.Timestamp) -> pd.DataFrame:
    thresholds = {Question.FINAL_RISK: DEFAULT_THRESHOLD, Question.STILL_RED: PUBLISHED_FROM_RISK}
    thresholds |= {model.question: model.card.threshold for model in models.each}
    messages, outcomes, threshold = data.messages, data.loaded.outcomes, thresholds[Question.FINAL_RISK]
    fitting = outcomes[outcomes["final_risk"].notna() | (outcomes["threshold"] == threshold)]
    return endings(
        label_events(messages, fitting, threshold, now=now),
        label_summaries(messages[is_summary(messages)], thresholds[Question.STILL_RED], data.feed.until(now)),
    )
