"""Build the queue. The pages, the commands, the Python interface and the watcher all use `open_queue`.

The stages are: forecast each event, rank the events, apply the burns on record, check whether earlier decisions still
hold, and apply those to the ranking. Each stage is cached by its inputs, so a control that changes only a later stage
scores nothing again.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.events.pc_3d import needs_3d_check
from beacon_core.events.timeline import describe_horizon
from beacon_core.formatting import format_count
from beacon_core.manoeuvres.effect import BURN_COLUMNS, pcs_with_plan
from beacon_core.manoeuvres.plan import Burns, bearing, last_overdue, read_burns
from beacon_core.model.model_set import Models
from beacon_core.service.burn_record import burns_of_period
from beacon_core.service.context import Context
from beacon_core.service.event_cache import Tables, cache_for, hash_by_event
from beacon_core.service.jobs import shared_cache
from beacon_core.service.sources import Dataset, MessageSource
from beacon_core.store.workspace import Workspace
from beacon_core.triage.alarms import Alarm, AlarmKind, event_alarms
from beacon_core.triage.columns import MESSAGE_COLUMNS, WITH_PLAN
from beacon_core.triage.decisions import (
    DecisionStates,
    apply_decisions,
    decision_states,
    no_decision_states,
    reviews_used,
)
from beacon_core.triage.forecast import Forecast, forecast_events
from beacon_core.triage.handover import (
    Handover,
    HandoverRecord,
    Period,
    ReportFiles,
    build_handover,
    compare_with_start,
)
from beacon_core.triage.queue import Ranking, rank_events, renumber
from beacon_core.triage.satellites import SILENCE_WINDOW, Silence, describe_silences, silent_satellites
from beacon_core.triage.settings import Settings
from beacon_core.triage.timelines import MAX_CLOCK_SKEW, Moment, Timelines, build_timelines, could_govern
from beacon_core.triage.worsening import EventHistory

# While the clock runs, a table this old is still used. So an alarm for a deadline may come this much later.
TABLE_LASTS = pd.Timedelta(seconds=10)
_MAX_EVENTS_CACHED = 100
_BEFORE_ANY_MESSAGE = pd.Timestamp("1900-01-01", tz="UTC")


@dataclass(frozen=True, eq=False)
class _Records:
    """The decisions, remarks and entries of burns at one revision of the store, with the id of the newest of each.

    `burn_decisions` are all that name a burn, even for events that are over. `withdrawn` are the rows that corrected
    files have taken out.
    """

    newest_ids: tuple[int, ...]
    decisions: pd.DataFrame
    remarks: pd.DataFrame
    burn_entries: pd.DataFrame
    burn_decisions: pd.DataFrame
    withdrawn: pd.DataFrame


@dataclass(frozen=True, eq=False)
class _WithPlan:
    """A table of columns.WITH_PLAN by event id, wrapped so that it can be a cache's key."""

    table: pd.DataFrame


_WITHOUT_BURNS = _WithPlan(pd.DataFrame(columns=list(WITH_PLAN)))


@dataclass(frozen=True)
class Queue:
    """The events of a source, ranked by some models at one time. `as_of` is None where no clock applies."""

    context: Context
    source: MessageSource
    models: Models
    as_of: pd.Timestamp | None

    @property
    def settings(self) -> Settings:
        return self.context.settings

    @property
    def now(self) -> pd.Timestamp:
        return self.as_of or self.context.clock.real()

    @property
    def live(self) -> bool:
        """Whether it follows the real time."""
        return self.as_of is not None and self.context.clock.is_running

    @property
    def is_replay(self) -> bool:
        """Whether it shows a chosen time. Later messages and decisions are then hidden."""
        return self.as_of is not None and not self.live

    @property
    def all_past(self) -> bool:
        """Whether these are files whose events are all over. They are listed whole, and not as an empty queue."""
        last_tca = self.source.whole().last_tca if self.context.is_preview else None
        return last_tca is not None and self.as_of is not None and last_tca < self.as_of

    def is_look_back(self, horizon: str) -> bool:
        """Tell whether a horizon hides the newest messages of open events. A finished table has no open events."""
        return horizon != "latest" and not self.source.finished

    def moment(self, horizon: str = "latest") -> Moment:
        """Return which messages count: those written by the clock's time, and known at that horizon."""
        return Moment(self._newest_written, self.live, horizon, self.settings.bands)

    @cached_property
    def _newest_written(self) -> pd.Timestamp | None:
        """The clock, set back to the newest message before it. So scores change with messages, not at every tick."""
        return self.as_of and (self.source.newest_written(self.as_of) or _BEFORE_ANY_MESSAGE)

    @property
    def _ranked_at(self) -> pd.Timestamp | None:
        """The clock, rounded up to the minute if it runs, so that a ranking lasts that long."""
        if self.as_of is None or self.all_past:
            return None
        return self.as_of.ceil("min") if self.live else self.as_of

    def forecast(self, horizon: str = "latest") -> Forecast:
        return _forecast(self.source, self.models, self.moment(horizon))

    def ranking(self, horizon: str = "latest", order: str = "model") -> Ranking:
        return _ranking(self.forecast(horizon), self.settings, order, self._ranked_at)

    def all_events(self, horizon: str = "latest", order: str = "model") -> pd.DataFrame:
        """Return one row for each event, past or open, in ranked order, with columns.DECIDED."""
        now = None if self.all_past else self.as_of
        if now is not None and self.live:
            now = now.floor(TABLE_LASTS)
        counts = len(self.decisions), len(self.remarks)
        ranking, with_plan = self.ranking(horizon, order), self._with_plan(horizon)
        return _decided(self.source, self.moment(horizon), ranking, with_plan, self._records, counts, now)

    def table(self, horizon: str = "latest", order: str = "model", *, with_past: bool = False) -> pd.DataFrame:
        """Return the open events, ranked from 1, with columns.DECIDED. `with_past` lists the others after them."""
        events = self.all_events(horizon, order)
        if not events["past"].any():
            return events
        return renumber(events.sort_values("past", kind="stable") if with_past else events[~events["past"]])

    def states_after(self, decisions: pd.DataFrame) -> DecisionStates:
        """Return the state that some events would be in after these decisions, which need not be stored."""
        ids = decisions["event_id"].tolist()
        return _decision_states(self.source, ids, self.moment(), self.ranking(), self._with_plan(), decisions)

    @cached_property
    def burns(self) -> Burns:
        """The burns that were on record by the clock's time, dropped ones included."""
        entries = self.burn_entries
        if entries.empty:
            return ()
        decided = self._made_by_now(self._records.burn_decisions, "decided_at")
        return _burns(self._records, len(entries), len(decided), self.forecast())

    @cached_property
    def burn_entries(self) -> pd.DataFrame:
        """The history of those burns, oldest first."""
        return self._made_by_now(self._records.burn_entries, "at")

    def _with_plan(self, horizon: str = "latest") -> _WithPlan:
        if not self.burns:
            return _WITHOUT_BURNS
        overdue_at = last_overdue(self.burns, self.now)
        return _with_plan(self.source, self.moment(horizon), self.forecast(horizon), self.burns, overdue_at)

    def messages_of(self, ids: Iterable[str]) -> Dataset:
        """Return the messages of a few events, with all their columns."""
        return _of_events(self.source, tuple(ids))

    def timelines(self, ids: Iterable[str], horizon: str) -> Timelines:
        return _timelines(self.messages_of(ids), self.moment(horizon))

    @cached_property
    def decisions(self) -> pd.DataFrame:
        """The decisions that were made by the clock's time, oldest first."""
        return self._made_by_now(self._records.decisions, "decided_at")

    @cached_property
    def remarks(self) -> pd.DataFrame:
        return self._made_by_now(self._records.remarks, "at")

    def _made_by_now(self, entries: pd.DataFrame, time_column: str) -> pd.DataFrame:
        return entries[entries[time_column] <= self.as_of] if self.is_replay else entries

    @cached_property
    def _records(self) -> _Records:
        # Decisions on events that are over count only toward today's budget, and today began yesterday at the earliest.
        yesterday = self.now.floor("D") - pd.Timedelta(days=1)
        since, store = min(self.source.first_end or yesterday, yesterday), self.context.store
        return _read_records(store, since, store.decisions.newest(), self.source)

    @property
    def newest_ids(self) -> tuple[int, ...]:
        """The ids of the newest decision, remark and entry of a burn that this queue knows of."""
        return self._records.newest_ids

    def reviews_used(self, horizon: str = "latest", order: str = "model") -> int:
        """Count the events that have been decided today, and are not back under review."""
        return reviews_used(self.decisions, self.all_events(horizon, order), self.now, self.settings)

    def count_past(self, horizon: str) -> int:
        if self.context.is_team:
            return self.context.store.counts(self.now).past_events
        return int((self.forecast(horizon).events["ends"] < self.now).sum())

    def warnings(self, horizon: str = "latest") -> list[str]:
        """Return the warnings to show above the queue."""
        found = [*self.forecast(horizon).warnings, *self._general_warnings()]
        if self.is_look_back(horizon):
            found.append(
                f"This is a look-back {describe_horizon(horizon)}. Newer messages, and any red that they bring, are "
                "hidden. To see events as they stand, set Horizon to latest in the sidebar."
            )
        return found

    def _general_warnings(self) -> list[str]:
        return [*self.future_warnings(), *describe_silences(self.silences()), *self._unconfirmed_burns()]

    def _unconfirmed_burns(self) -> list[str]:
        """Return a warning for each overdue burn that bears on open events. One alarms only while its own are open."""
        overdue = tuple(burn for burn in self.burns if burn.is_overdue(self.now))
        if not overdue:
            return []
        links = bearing(overdue, self.table())
        return [
            f"{overdue[number]}. Its time has passed, so mark it flown or drop it, on the Manoeuvre page."
            for number, is_meant in links.groupby("burn")["is_meant"].any().items()
            if not is_meant
        ]

    def future_warnings(self) -> list[str]:
        """Return a warning if any message is dated after the real time."""
        ids = self.source.written_after(self.context.clock.real() + MAX_CLOCK_SKEW)
        if ids.empty:
            return []
        if self.as_of is None:
            effect = "is taken as the newest of its series"
        elif self.live:
            effect = "counts at once only if it is red or makes its event worse"
        else:
            effect = "is hidden until the clock reaches it"
        count = format_count(len(ids), "message")
        return [f"{count} dated in the future, such as for event {ids.iloc[0]}. Each {effect}."]

    def silences(self) -> list[Silence]:
        """Return the satellites whose messages have stopped, unless that has been acknowledged."""
        acknowledged = self.settings.acknowledged_silences.split()
        return [each for each in self._all_silences() if each.key not in acknowledged]

    def acknowledge_silences(self) -> None:
        """End the warning of the present silences, for everyone."""
        self.context.change_settings(acknowledged_silences=" ".join(each.key for each in self._all_silences()))

    def _all_silences(self) -> list[Silence]:
        """Return the satellites whose messages have stopped.

        This reads a month of messages. A silence takes hours to begin, so it is looked for once an hour. One message
        ends it, so while there is one it is checked after every import.
        """
        if not self.settings.fleet:
            return []
        hour, newest = self.now.ceil("h"), self._newest_written
        if not _silent_satellites(self.context, hour, newest and newest.floor("h")):
            return []
        return _silent_satellites(self.context, hour, self.source)

    def model_alarms(self) -> list[Alarm]:
        return [Alarm(AlarmKind.NO_MODEL, self.models.failure)] if self.models.failure else []

    def system_alarms(self) -> list[Alarm]:
        """Return the alarms about the model, the feed and the watcher."""
        alarms = self.model_alarms() + self.context.feed_alarms(self.now)
        return alarms + (self.context.watcher_alarms() if self.live else [])

    def handover(self, period: Period) -> Handover:
        """Return the handover. The source must hold all events that were open at the period's start."""
        ranking, with_plan, store = self.ranking(), self._with_plan(), self.context.store
        states = _states(self.source, self.moment(), ranking, with_plan, self._records, len(self.decisions))
        events = apply_decisions(ranking, with_plan.table, states, self.remarks, self._records.withdrawn, period.until)
        return build_handover(
            events,
            self._compared_with_start(period, events["event_id"][~events["past"]]),
            period,
            models=self.models,
            settings=self.settings,
            # A message that has come since the source was listed may be in this report, and is in the next one too.
            last_arrival=self.source.last_arrival,
            burns=burns_of_period(self.context, self.source, self.moment(), period),
            alarms=event_alarms(events) + self.system_alarms() + self.context.import_alarms(),
            warnings=self.warnings(),
            handovers_before=store.decisions.count_handovers(),
            risk_before_upgrade=store.risk_before_upgrade(),
        )

    def _compared_with_start(self, period: Period, ids: pd.Series) -> pd.DataFrame:
        """Return `compare_with_start` for some events, reading only those that have changed since it was last asked."""
        source, moment, ranking, with_plan = self.source, self.moment(), self.ranking(), self._with_plan()
        is_imported_later = source.is_imported_after(period.since)

        def compute(changed: list[str]) -> Tables:
            states = _decision_states(source, changed, moment, ranking, with_plan, self.decisions)
            return (compare_with_start(states, period, is_imported_later=is_imported_later),)

        start = period.since, period.opened_by, is_imported_later
        cache = cache_for(source, self.models, moment.live, self.settings, start)
        versions = _state_versions(source, pd.Index(ids), moment, ranking, with_plan, self.decisions)
        return cache.refresh(versions, compute)[0]

    def mark_handed_over(self, handover: Handover, files: ReportFiles) -> None:
        """Store a handover with its report.

        The next period starts where it ends, even if messages have arrived since.
        """
        self.context.guard()
        if handover.period.until > self.context.clock.real():
            raise BeaconError("A handover cannot be marked in the future: the changes up to then would be skipped.")
        handed = HandoverRecord(handover.period.until, handover.last_arrival, handover.given_by, handover.note)
        self.context.store.decisions.append_handover(handed, files, handover.handovers_before)


def open_queue(context: Context, source: MessageSource, models: Models, *, use_clock: bool | None = None) -> Queue:
    """Return the queue at the context's time. By default the clock applies if the messages have dates."""
    if use_clock is None:
        use_clock = source.has_dates
    return Queue(context, source, models, context.now() if use_clock else None)


def _queue_timelines(source: MessageSource, ids: list[str], moment: Moment) -> Timelines:
    """Return the timelines of some events. Those of a few are cached, as the next stage often needs the same ones."""
    build = _cached_timelines if len(ids) <= _MAX_EVENTS_CACHED else _read_timelines
    return build(source, frozenset(ids), moment)


def _read_timelines(
    source: MessageSource, ids: frozenset[str], moment: Moment, columns: frozenset[str] = MESSAGE_COLUMNS
) -> Timelines:
    """Read some events and build their timelines. A message is checked in 3D only if its Pc could govern."""
    data = source.of_events(ids, columns)
    if needs_3d_check(data.messages).any():
        data = data.with_3d_checks(could_govern(data.messages, moment))
    return build_timelines(data.messages, moment, data.feed)


_cached_timelines = shared_cache(4)(_read_timelines)


@shared_cache(4)
def _forecast(source: MessageSource, models: Models, moment: Moment) -> Forecast:
    def compute(ids: list[str]) -> Tables:
        return forecast_events(_queue_timelines(source, ids, moment), models).by_id()

    cache = cache_for(source, models, moment.live, moment.horizon, moment.bands)
    return Forecast.of_tables(models, moment.horizon, *cache.refresh(source.versions(moment.as_of), compute))


_ranking = shared_cache(4)(rank_events)


@shared_cache(4)
def _burns(records: _Records, entries: int, decisions: int, forecast: Forecast) -> Burns:
    """Return the burns of the first so many entries and decisions."""
    return read_burns(records.burn_entries[:entries], records.burn_decisions[:decisions], forecast.events)


@shared_cache(4)
def _with_plan(source: MessageSource, moment: Moment, forecast: Forecast, burns: Burns, now: pd.Timestamp) -> _WithPlan:
    """Apply the burns to the events on which they bear, working out only those whose messages or burns have changed."""
    links = bearing(burns, forecast.events)
    if links.empty:
        return _WITHOUT_BURNS

    def compute(ids: list[str]) -> Tables:
        return (pcs_with_plan(_read_timelines(source, frozenset(ids), moment, BURN_COLUMNS), burns, now),)

    states = pd.Series([hash((burn, burn.is_overdue(now))) for burn in burns])
    of_burns = pd.util.hash_pandas_object(links["burn"].map(states), index=False).groupby(links["event_id"]).sum()
    cache = cache_for(source, pcs_with_plan, moment.live, moment.horizon, moment.bands)
    return _WithPlan(cache.refresh(of_burns ^ source.versions(moment.as_of)[of_burns.index], compute)[0])


@shared_cache(4)
def _decided(
    source: MessageSource,
    moment: Moment,
    ranking: Ranking,
    with_plan: _WithPlan,
    records: _Records,
    counts: tuple[int, int],
    now: pd.Timestamp | None,
) -> pd.DataFrame:
    """Return the ranking with its decisions. `counts` says how many of the decisions and remarks the clock shows."""
    states = _states(source, moment, ranking, with_plan, records, counts[0])
    return apply_decisions(ranking, with_plan.table, states, records.remarks[: counts[1]], records.withdrawn, now)


@shared_cache(4)
def _states(
    source: MessageSource, moment: Moment, ranking: Ranking, with_plan: _WithPlan, records: _Records, count: int
) -> pd.DataFrame:
    """Return `DecisionStates.by_id` for the first `count` decisions, weighing only events that have changed."""
    decisions = records.decisions[:count]
    if decisions.empty:
        return no_decision_states()

    def compute(ids: list[str]) -> Tables:
        return (_decision_states(source, ids, moment, ranking, with_plan, decisions).by_id(),)

    decided = pd.Index(decisions["event_id"].unique()).intersection(pd.Index(ranking.queue["event_id"]))
    cache = cache_for(source, ranking.forecast.models, moment.live, moment.horizon, ranking.settings)
    return cache.refresh(_state_versions(source, decided, moment, ranking, with_plan, decisions), compute)[0]


def _decision_states(
    source: MessageSource,
    ids: list[str],
    moment: Moment,
    ranking: Ranking,
    with_plan: _WithPlan,
    decisions: pd.DataFrame,
) -> DecisionStates:
    history = EventHistory(_queue_timelines(source, ids, moment), ranking)
    return decision_states(history, decisions[decisions["event_id"].isin(ids)], with_plan.table)


def _state_versions(
    source: MessageSource,
    ids: pd.Index,
    moment: Moment,
    ranking: Ranking,
    with_plan: _WithPlan,
    decisions: pd.DataFrame,
) -> pd.Series:
    """Return for some events a version that changes with their messages, decisions, summed passes or plan."""
    passes = ranking.queue[["passes_pc", "leads_passes"]].set_axis(ranking.queue["event_id"])
    versions = source.versions(moment.as_of)[ids]
    for table in (decisions.set_index("event_id"), passes.loc[ids], with_plan.table):
        versions ^= hash_by_event(table, ids)
    return versions


@shared_cache(8)
def _of_events(source: MessageSource, ids: tuple[str, ...]) -> Dataset:
    return source.of_events(ids)


@shared_cache(8)
def _timelines(data: Dataset, moment: Moment) -> Timelines:
    return build_timelines(data.messages, moment, data.feed)


@shared_cache(4)
def _read_records(store: Workspace, since: pd.Timestamp, newest: tuple, source: MessageSource) -> _Records:
    """Read the decisions, remarks and burns. The last argument is only a key: a new message can join two events."""
    ids, log = tuple(number for number, _ in newest), store.decisions
    return _Records(ids, log.read(open_at=since), log.remarks(), *log.read_burns(), store.withdrawn_rows())


@shared_cache(4)
def _silent_satellites(context: Context, now: pd.Timestamp, key: object) -> list[Silence]:
    fleet = context.settings.fleet
    return silent_satellites(fleet, context.store.message_hours(fleet, now - SILENCE_WINDOW, now))
