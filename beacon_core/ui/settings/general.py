"""The General tab: a form for the workspace's limits, deadlines, budget and base rates."""

from typing import Any

import streamlit as st

from beacon_core.encounter.burn import MAX_BURN_M_S
from beacon_core.errors import BeaconError
from beacon_core.events.geometry import MAX_RADIUS_M
from beacon_core.formatting import escape, format_limit
from beacon_core.model.target import PredictionTarget
from beacon_core.reports.opm import MAX_ORIGINATOR, check_originator
from beacon_core.service.context import Context
from beacon_core.service.models import shipped_name, team_choice
from beacon_core.triage.settings import MAX_REVIEWS, SAFE_SHARE, USUAL_LEAD_HOURS, Settings
from beacon_core.ui import access, sidebar
from beacon_core.ui.budget import A_DAY, PERCENT
from beacon_core.ui.widgets import parse_pc

_BASE_RATES = {"base_rate": PredictionTarget.FINAL_RISK, "public_base_rate": PredictionTarget.STILL_RED}
_HOURS = ("deadline_hours", "alarm_hours", "day_starts_hour", "lead_hours")
_HOURS_RANGE = {"min_value": 0.0, "max_value": 168.0, "step": 1.0, "format": "%g"}
_PCS = {"red_pc": "Red from a Pc of", "yellow_pc": "Yellow from a Pc of", "safe_pc": "Safe Pc"}
_FIELDS = (*_PCS, "min_dv_m_s", "default_radius_m", "reviews_a_day", "originator", *_HOURS)


def settings_form(context: Context) -> None:
    _fill_fields(context)
    rates = (sidebar.LOWEST_PERCENT, sidebar.HIGHEST_PERCENT, None, 0.1, "%g")
    with st.form(_key(context, "form"), border=False):
        cells = iter([cell for _ in range(5) for cell in st.columns(3)])

        def pc_field(name: str, **options: Any) -> None:
            next(cells).text_input(_PCS[name], key=_key(context, name), **options)

        def number_field(name: str, label: str, *limits: Any, **options: Any) -> None:
            next(cells).number_input(label, *limits, key=_key(context, name), **options)

        pc_field("red_pc")
        pc_field("yellow_pc")
        about = "For every message that gives no hard-body radius, in the workspace and in files."
        radii = (0.01, float(MAX_RADIUS_M))
        number_field("default_radius_m", "Default radius, m", *radii, value=None, placeholder="none", help=about)
        number_field("deadline_hours", "Deadline, hours before TCA", **_HOURS_RANGE)
        about = "A watched or escalated red alarms from this long before its deadline, until it is decided again."
        number_field("alarm_hours", "Alarm, hours before deadline", help=about, **_HOURS_RANGE)
        number_field("day_starts_hour", "The day starts at, hour UTC", 0, 23)
        number_field("reviews_a_day", "Reviews a day", 0, MAX_REVIEWS)
        for name, target in _BASE_RATES.items():
            about = f"{sidebar.BASE_RATE_HELP[target]} It applies to model {escape(_model_for(context, target))} alone."
            number_field(name, f"Base rate for {target.data}, %", *rates, placeholder="the model's", help=about)
        about = "A burn is sized to bring an event's Pc down to this."
        pc_field("safe_pc", help=about, placeholder=f"{SAFE_SHARE:.0%} of the red limit")
        about = "From a decision to its burn: to plan, screen and send it. A deadline is at least an hour more."
        usual = f"up to {USUAL_LEAD_HOURS:g}"
        number_field("lead_hours", "Lead, hours", value=None, placeholder=usual, help=about, **_HOURS_RANGE)
        about = "No smaller burn is offered."
        number_field("min_dv_m_s", "Least burn, m/s", 0.0, MAX_BURN_M_S, step=0.001, format="%g", help=about)
        about = "The name of your CDM account at Space-Track, for manoeuvre notifications."
        next(cells).text_input("Originator", key=_key(context, "originator"), max_chars=MAX_ORIGINATOR, help=about)
        st.form_submit_button("Save settings", on_click=_save, args=(context,), disabled=not access.may_change())

    if context.settings.budget_unit == PERCENT:
        st.caption(
            f"The queue's budget is now {context.settings.review_percent}% of its events, so Reviews a day is not in "
            "force. Save another number here, or change the unit on the queue."
        )
    if problem := st.session_state.pop("settings_problem", None):
        st.error(escape(problem))


def _key(context: Context, name: str) -> str:
    """Return a field's key. The demo has keys of its own, so that nothing typed for it can be saved for the team."""
    return f"demo setting {name}" if context.is_demo else f"setting {name}"


def _model_for(context: Context, target: PredictionTarget) -> str:
    """Return the name of the team's model for one kind of message."""
    source = context.source()
    return team_choice(context.settings, source).get(target, shipped_name(target, source))


def _as_shown(context: Context, settings: Settings) -> dict[str, float | str | None]:
    """Return the settings as the form's fields hold them: Pcs as text, and base rates in percent."""
    shown = {name: value for name, value in vars(settings).items() if name in _FIELDS}
    shown |= {name: format_limit(shown[name]) if shown[name] else "" for name in _PCS}
    rates = {name: dict(settings.base_rates).get(_model_for(context, target)) for name, target in _BASE_RATES.items()}
    return shown | {name: rate and round(100 * rate, 10) for name, rate in rates.items()}


def _fill_fields(context: Context) -> None:
    """Put the stored settings into the fields, apart from any that the user has edited and not saved.

    They go through the session state, since a field that is given a new `value` is a new widget and loses its text.
    """
    state, shown, seen_key = st.session_state, _as_shown(context, context.settings), _key(context, "seen")
    before = _as_shown(context, state[seen_key]) if seen_key in state and _key(context, "red_pc") in state else None
    for name, value in shown.items():
        # What was typed and not saved stays.
        if before is None or (value != before[name] and state[_key(context, name)] == before[name]):
            state[_key(context, name)] = value
    state[seen_key] = context.settings


def _save(context: Context) -> None:
    """Save only the fields that were edited, so that a page that was opened earlier undoes no colleague's change."""
    changes, seen = {}, context.settings
    for name, before in _as_shown(context, seen).items():
        if (value := st.session_state[_key(context, name)]) != before:
            changes[name] = value

    with_rates = seen
    for name in _BASE_RATES.keys() & changes.keys():
        percent = changes.pop(name)
        with_rates = with_rates.with_base_rate(_model_for(context, _BASE_RATES[name]), percent and percent / 100)
        changes["base_rates"] = with_rates.base_rates
    if "reviews_a_day" in changes:
        changes["budget_unit"] = A_DAY
    try:
        for name in _PCS.keys() & changes.keys():
            is_unset = name == "safe_pc" and not changes[name].strip()
            changes[name] = None if is_unset else parse_pc(changes[name], _PCS[name])
        check_originator(changes.get("originator", ""))
        context.change_settings(vars(seen), **changes)
    except (BeaconError, OSError) as error:
        st.session_state["settings_problem"] = error
        return
    st.session_state.pop(_key(context, "seen"), None)  # this fills all fields again, so that 1e-3 becomes 1e-03
    st.toast(f"Settings saved, for {context.owner}.")
