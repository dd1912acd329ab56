"""The sidebar's controls: the analyst's name and, under one expander, the clock, the horizon and the base rates.

All apply only to this session, and all but the name are kept in the URL. A page needs their values before it can draw
them, so `read_clock` and `with_session_rates` read the values, and the `_control` functions draw the widgets.
"""

from collections.abc import Iterable
from datetime import timedelta

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from beacon_core.evaluation.track_record import HIGHEST_RATE, LOWEST_RATE
from beacon_core.formatting import escape
from beacon_core.model.bundle import REAL_MODEL, SIMULATED_MODEL, Bundle, Model
from beacon_core.model.target import PredictionTarget
from beacon_core.service.clock import Clock
from beacon_core.service.context import MAX_NAME, Context
from beacon_core.triage.settings import Settings
from beacon_core.ui import access
from beacon_core.ui.navigation import carry_over, keep_in_url
from beacon_core.ui.widgets import EARLIEST, LATEST, text_field, time_field

_STEP = timedelta(hours=8)

LOWEST_PERCENT, HIGHEST_PERCENT = 100 * LOWEST_RATE, 100 * HIGHEST_RATE
BASE_RATE_HELP = {
    PredictionTarget.FINAL_RISK: (
        "The share of screened events that end high-risk. It moves all of a model's chances alike. It is the rate of "
        "unfiltered screening: for a feed already cut at some Pc, take the one that the Track record page fits."
    ),
    PredictionTarget.STILL_RED: "The share of public reds that are still reported red in their last day.",
}


def begin() -> None:
    """Start the sidebar of a page. It asks for the analyst's name, unless they have signed in."""
    st.session_state.pop("sidebar box", None)
    if access.visitor().sign_in is None:
        with st.sidebar:
            text_field("Your name", "analyst", MAX_NAME, icon=":material/person:")
    st.session_state["sidebar place"] = st.sidebar.container()


def view_box() -> DeltaGenerator:
    """Return the expander that holds the clock, the horizon and the base rates."""
    if "sidebar box" not in st.session_state:
        st.session_state["sidebar box"] = st.session_state["sidebar place"].expander("Clock, horizon, base rate")
    return st.session_state["sidebar box"]


def read_clock() -> Clock:
    """Return the session's clock. On the first run it is set from the URL."""
    if "clock" not in st.session_state:
        linked = pd.to_datetime(st.query_params.get("clock"), errors="coerce", utc=True, format="ISO8601")
        known = pd.notna(linked) and EARLIEST.year <= linked.year < LATEST.year
        st.session_state["clock"] = linked.tz_localize(None).to_pydatetime() if known else None
    chosen = st.session_state["clock"]
    return Clock(None if chosen is None else pd.Timestamp(chosen, tz="UTC"))


def set_clock(moment: pd.Timestamp | None) -> None:
    """Set the session's clock to that time, rounded up to the minute. None returns it to the present."""
    st.session_state["clock"] = None if moment is None else moment.ceil("min").tz_localize(None).to_pydatetime()


def clock_control(context: Context) -> None:
    now, is_set = context.now(), context.clock.set_to is not None
    carry_over("clock")
    with view_box():
        chosen = time_field("Clock (UTC)", "clock", persist_state="session")
        keep_in_url("clock", None if chosen is None else f"{chosen:%Y-%m-%dT%H:%M}")
        with st.container(horizontal=True, gap="xsmall"):
            st.button("-8 h", on_click=set_clock, args=(now - _STEP,), size="small")
            st.button("+8 h", on_click=set_clock, args=(now + _STEP,), size="small")
            label = "Reset" if context.is_demo else "Now"
            st.button(label, on_click=set_clock, args=(None,), disabled=not is_set, size="small")


def with_session_rates(settings: Settings) -> Settings:
    """Return the settings with any base rates that were typed in the sidebar or given in the URL."""
    for name, percent in _session_percents().items():
        settings = settings.with_base_rate(name, percent / 100)
    return settings


def base_rate_control(settings: Settings, models: Iterable[Model | Bundle]) -> None:
    """Draw a field for each model's base rate, in percent. An empty one leaves the rate in the settings."""
    box, state = view_box(), st.session_state
    for model in models:
        key = f"base rate of {model.name}"
        state[key] = _session_percents().get(model.name)
        box.number_input(
            f"Base rate of {model.card.target.positive} events, %",
            LOWEST_PERCENT,
            HIGHEST_PERCENT,
            None,
            0.1,
            key=key,
            placeholder=f"{settings.base_rate_for(model) * 100:.3g}",
            help=f"{BASE_RATE_HELP[model.card.target]} It applies to model {escape(model.name)} alone.",
            on_change=lambda name, key: _set_session_percent(name, state[key]),
            args=(model.name, key),
        )
    keep_in_url("base_rate", ",".join(f"{name}:{each:g}" for name, each in _session_percents().items()) or None)


def assume_base_rate(context: Context, model_name: str, rate: float) -> None:
    """Save a model's base rate in the context's workspace. On a preview it lasts only for this session."""
    if not context.is_preview:
        stored = context.store.settings.read()
        context.change_settings(vars(stored), base_rates=stored.with_base_rate(model_name, rate).base_rates)
    _set_session_percent(model_name, 100 * rate if context.is_preview else None)


def _session_percents() -> dict[str, float]:
    """Return this session's base rates by model.

    They start from a link such as `base_rate=esa:2.5,public:40`. A rate without a name is for the shipped models of
    full messages.
    """
    if "base_rates" not in st.session_state:
        linked: dict[str, float] = {}
        for part in st.query_params.get("base_rate", "").split(","):
            name, _, text = part.rpartition(":")
            if LOWEST_PERCENT <= (percent := float(pd.to_numeric(text, errors="coerce"))) <= HIGHEST_PERCENT:
                linked |= dict.fromkeys([name] if name else [REAL_MODEL, SIMULATED_MODEL], percent)
        st.session_state["base_rates"] = linked
    return st.session_state["base_rates"]


def _set_session_percent(model_name: str, percent: float | None) -> None:
    if percent is None:
        _session_percents().pop(model_name, None)
    else:
        _session_percents()[model_name] = percent
