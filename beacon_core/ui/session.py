"""What the triage pages share: data, clock, model, settings and the ranked queue. Controls reuse the cached scores."""

from dataclasses import dataclass, replace

import pandas as pd
import streamlit as st

from beacon_core.model.bundle import Model
from beacon_core.model.snapshots import HORIZON_WORDS, horizon_phrase
from beacon_core.triage.decisions import Shift, apply_decisions
from beacon_core.triage.event import outcomes_of
from beacon_core.triage.queue import rank_events, still_ahead
from beacon_core.triage.scoring import Scored, created_by, future_warnings, score_events
from beacon_core.triage.settings import Settings
from beacon_core.triage.workspace import Workspace
from beacon_core.ui import datasets, models, widgets
from beacon_core.ui.clock import Clock, clock_control, read_clock
from beacon_core.ui.datasets import Dataset
from beacon_core.ui.text import plain

_WATCH_SECONDS = 5


@dataclass(frozen=True)
class Desk:
    """`as_of` is None for data without absolute times. `now` is when a decision made here counts as made."""

    data: Dataset
    clock: Clock
    as_of: pd.Timestamp | None
    model: Model
    settings: Settings
    store: Workspace

    @property
    def now(self) -> pd.Timestamp:
        return pd.Timestamp.now("UTC") if self.as_of is None else self.as_of

    @property
    def base_rate(self) -> float:
        return self.settings.base_rate or self.model.card.base_rate

    @property
    def all_past(self) -> bool:
        """Files whose events are all over are listed whole, rather than as an empty queue."""
        last = self.data.last_tca
        return self.data.kind == datasets.FILES and last is not None and last < self.now

    def is_look_back(self, horizon: str) -> bool:
        """Whether live events are shown as they once stood. A finished table has no present to hide."""
        return horizon != "latest" and not self.data.finished

    def warnings(self, horizon: str) -> list[str]:
        look_back = (
            f"This is a look-back {horizon_phrase(horizon)}. Newer messages, and any red that they bring, are hidden. "
            "Set the horizon to latest to see events as they stand."
        )
        found = [*self.scored(horizon).warnings, *future_warnings(self.data.loaded.messages)]
        return found + [look_back] * self.is_look_back(horizon)

    def scored(self, horizon: str) -> Scored:
        return _scored(self._key(horizon), self, horizon)

    def ranked(self, horizon: str, order: str = "model") -> pd.DataFrame:
        return _ranked(self._key(horizon), repr(self.settings), order, self.scored(horizon), self.settings)

    def shift(self, horizon: str, order: str = "model", *, with_past: bool = True) -> Shift:
        """The queue with its decisions, as of this minute."""
        moment = (self.now.floor("min").value, self.store.decision_count())
        return _shift(self._key(horizon), repr(self.settings), order, with_past, moment, self, horizon)

    def past_events(self, horizon: str) -> int:
        if self.data.kind == datasets.WORKSPACE:
            return self.store.contents(self.now).past_events
        return int((self.scored(horizon).events["tca"] < self.now).sum())

    def outcomes(self) -> pd.DataFrame:
        return _outcomes(self.data.key, self.model.card.threshold, self.data)

    def _key(self, horizon: str) -> str:
        # Scores change when a message arrives, not with every tick of the clock.
        arrived = created_by(self.data.loaded.messages, self.as_of).sum()
        return f"{self.data.key} {self.model.version} {horizon} {arrived}"


def open_desk(*, tca_from: pd.Timestamp | None = None, with_past: bool = False) -> Desk:
    """Draws the clock and the base rate in the sidebar. A workspace loads past events only if they are asked for."""
    kind, store = datasets.current_kind(), Workspace()
    clock = read_clock(kind)
    data = datasets.current_dataset(None if with_past else min(tca_from or clock.as_of, clock.as_of))
    timed = data.last_tca is not None or kind == datasets.WORKSPACE
    if timed:
        clock_control(clock, kind)
    model = models.model_named(models.active_name(data.simulated))
    desk = Desk(data, clock, clock.as_of if timed else None, model, session_settings(), store)
    widgets.base_rate_control(desk.base_rate)
    _watch(
        store.revision(),
        store.decision_count(),
        pd.Timestamp.now("UTC"),
        live=timed and not clock.is_set and kind != datasets.DEMO,
    )
    return desk


def session_settings() -> Settings:
    """The workspace's settings, with the base rate of this session's control if it is set."""
    settings, percent = Workspace().settings(), widgets.early_number("base_rate", 0.01, 50)
    return settings if percent is None else replace(settings, base_rate=percent / 100)


def horizon_choice(desk: Desk) -> str:
    """A finished table opens at 2 days, so as not to show the answer."""
    horizons = list(HORIZON_WORDS)
    default = horizons.index("2" if desk.data.finished else "latest")
    about = "A look-back: each event as it stood that long before its TCA. Early is its first message."
    return st.selectbox(
        "Horizon",
        horizons,
        default,
        HORIZON_WORDS.__getitem__,
        key="horizon",
        help=about,
        width=100,
        bind="query-params",
    )


def source_line(desk: Desk) -> None:
    """One line on which data and model the page shows."""
    trained = "simulated" if desk.model.card.simulated else "real"
    when = "" if desk.as_of is None else f" as of {desk.as_of:%Y-%m-%d %H:%M} UTC"
    model = f"model {plain(desk.model.name)}, trained on {trained} data"
    if desk.data.kind != datasets.DEMO:
        st.caption(f"Showing {plain(desk.data.words)}{when}; {model}.")
        return
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.markdown(f":orange-badge[Simulated] This traffic is simulated, shown{when}; {model}.", width="content")
        widgets.link("data", "Load your own on the Data page")


@st.fragment(run_every=_WATCH_SECONDS)
def _watch(revision: int, decisions: int, drawn: pd.Timestamp, *, live: bool) -> None:
    """Redraw when an import or a colleague's decision lands, and keep a live countdown current."""
    store = Workspace()
    old = live and pd.Timestamp.now("UTC") - drawn > pd.Timedelta(minutes=1)
    if old or (store.revision(), store.decision_count()) != (revision, decisions):
        st.rerun()


@st.cache_resource(max_entries=12, show_spinner="Scoring")
def _scored(key: str, _desk: Desk, _horizon: str) -> Scored:
    return score_events(_desk.data.loaded.messages, _desk.model, horizon=_horizon, as_of=_desk.as_of)


@st.cache_resource(max_entries=12, show_spinner=False)
def _ranked(key: str, settings: str, order: str, _scores: Scored, _settings: Settings) -> pd.DataFrame:
    return rank_events(_scores, _settings, order=order)


@st.cache_resource(max_entries=12, show_spinner=False)
def _shift(key: str, settings: str, order: str, with_past: bool, moment: tuple, _desk: Desk, _horizon: str) -> Shift:
    queue = still_ahead(_desk.ranked(_horizon, order), None if with_past else _desk.as_of)
    decisions = _desk.store.decisions(
        _desk.data.scope, tca_from=None if with_past else _desk.now - pd.Timedelta(days=1)
    )
    return apply_decisions(
        queue, decisions, _desk.settings, model=_desk.model.version, base_rate=_desk.base_rate, now=_desk.now
    )


@st.cache_resource(max_entries=4, show_spinner=False)
def _outcomes(key: str, threshold: float, _data: Dataset) -> pd.DataFrame:
    return outcomes_of(_data.loaded.messages, _data.loaded.outcomes, threshold)
