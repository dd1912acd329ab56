"""From a dataset to its ranked queue. The pages, `beacon score` and the Python interface all come this way."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from beacon_core.desk.clock import Clock
from beacon_core.desk.datasets import DataKind, Dataset, Traffic, with_3d_checks
from beacon_core.desk.desk import Desk
from beacon_core.desk.live import forecast_of, verdicts_of
from beacon_core.desk.models import open_models, with_base_rate
from beacon_core.events.pc_3d import is_unchecked
from beacon_core.model.bundle import Models
from beacon_core.triage.decisions import apply_decisions, no_verdicts
from beacon_core.triage.history import CLOCKS_DIFFER_BY, Moment, could_stand
from beacon_core.triage.queue import Ranking, rank_events
from beacon_core.triage.settings import Settings
from beacon_core.triage.team import no_remarks
from beacon_core.words import counted

_BEFORE_ANY_MESSAGE = pd.Timestamp("1900-01-01", tz="UTC")


@dataclass(frozen=True)
class Scoring:
    """A dataset with its models, at one moment. `as_of` is None where no clock applies, and `live` if it runs."""

    data: Traffic
    models: Models
    settings: Settings
    as_of: pd.Timestamp | None
    live: bool

    @property
    def all_past(self) -> bool:
        """Whether these are files whose events are all over. They are listed whole, not as an empty queue."""
        last = self.data.whole().last_tca if self.data.kind is DataKind.FILES else None
        return last is not None and self.as_of is not None and last < self.as_of

    @property
    def is_replay(self) -> bool:
        return self.as_of is not None and not self.live

    def made_by_now(self, entries: pd.DataFrame, time_column: str) -> pd.DataFrame:
        """Return the decisions or remarks that exist. In a replay, those made after the clock's time do not yet."""
        return entries[entries[time_column] <= self.as_of] if self.is_replay else entries

    def moment(self, horizon: str) -> Moment:
        return Moment(self._newest_written, self.live, horizon, self.settings.bands)

    @cached_property
    def _newest_written(self) -> pd.Timestamp | None:
        """The clock, set back to the newest message by then: scores change with messages, and not at every tick."""
        return self.as_of and (self.data.newest_written(self.as_of) or _BEFORE_ANY_MESSAGE)

    @property
    def ranked_at(self) -> pd.Timestamp | None:
        """The clock, taken to the next minute if it runs, so that a ranking lasts that long."""
        if self.as_of is None or self.all_past:
            return None
        return self.as_of.ceil("min") if self.live else self.as_of

    def future_warnings(self, real_time: pd.Timestamp) -> list[str]:
        ids = self.data.written_after(real_time + CLOCKS_DIFFER_BY)
        if ids.empty:
            return []
        if self.as_of is None:
            effect = "is taken as the newest of its series"
        elif self.live:
            effect = "counts at once only if it is red or makes its event worse"
        else:
            effect = "is hidden until the clock reaches it"
        return [f"{counted(len(ids), 'message')} dated in the future, such as for event {ids.iloc[0]}. Each {effect}."]


def score_once(
    data: Dataset,
    settings: Settings,
    clock: Clock | None,
    *,
    model: str | Path | None,
    horizon: str,
    base_rate: float | None,
    decided_on: Desk | None = None,
) -> tuple[Scoring, Ranking, pd.DataFrame]:
    """Rank a dataset for a command or a program. Its queue has the decisions of a desk, if one is given.

    Only the messages that could stand are checked in 3D.
    """
    models = open_models(model, data, settings)
    settings = with_base_rate(base_rate, settings, models, named=model is not None)
    scoring = Scoring(data, models, settings, clock and clock.now(), clock is not None and clock.set_to is None)
    moment = scoring.moment(horizon)
    if is_unchecked(data.messages).any():
        data = with_3d_checks(data, could_stand(data.messages, moment))
    ranking = rank_events(forecast_of(data, models, moment, keep=False), settings, now=scoring.ranked_at)
    verdicts, remarks = no_verdicts(), no_remarks()
    if decided_on is not None:
        decisions, remarks = decided_on.decisions(data), decided_on.store.decisions.remarks(data.scope)
        verdicts = verdicts_of(data, models, moment, settings, scoring.made_by_now(decisions, "decided_at"))
        remarks = scoring.made_by_now(remarks, "at")
    return scoring, ranking, apply_decisions(ranking, verdicts, remarks, None)
