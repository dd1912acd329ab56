"""The workspace's settings."""

import streamlit as st

from beacon_core.encounter.burn import MAX_BURN_M_S
from beacon_core.errors import BeaconError
from beacon_core.events.geometry import MAX_RADIUS_M
from beacon_core.formatting import escape, format_limit
from beacon_core.service.context import Context
from beacon_core.triage.settings import BASE_RATE_FIELDS, MAX_REVIEWS, USUAL_LEAD_HOURS, Settings
from beacon_core.ui import access, sidebar
from beacon_core.ui.budget import A_DAY, PERCENT
from beacon_core.ui.widgets import parse_pc

_IN_PERCENT = tuple(BASE_RATE_FIELDS.values())
_HOURS = ("deadline_hours", "alarm_hours", "day_starts_hour", "lead_hours")
_PCS = {"red_pc": "Red from a Pc of", "yellow_pc": "Yellow from a Pc of", "safe_pc": "Safe Pc"}
_FIELDS = (*_PCS, "min_dv_m_s", "default_radius_m", "reviews_a_day", *_HOURS, *_IN_PERCENT)


def settings_form(context: Context) -> None:
    _fill_fields(context.settings)
    rates = (sidebar.LOWEST_PERCENT, sidebar.HIGHEST_PERCENT, None, 0.1, "%g")
    with st.form("settings", border=False):
        cells = iter([cell for _ in range(4) for cell in st.columns(3)])
        next(cells).text_input(_PCS["red_pc"], key=_key("red_pc"))
        next(cells).text_input(_PCS["yellow_pc"], key=_key("yellow_pc"))
        next(cells).number_input(
            "Default radius, m",
            0.01,
            float(MAX_RADIUS_M),
            None,
            key=_key("default_radius_m"),
            placeholder="none",
            help="For every message that gives no hard-body radius, in the workspace and in files.",
        )
        next(cells).number_input(
            "Deadline, hours before TCA", 0.0, 168.0, step=1.0, format="%g", key=_key("deadline_hours")
        )
        about = "A watched or escalated red alarms from this long before its deadline, until it is decided again."
        next(cells).number_input(
            "Alarm, hours before deadline", 0.0, 168.0, step=1.0, format="%g", key=_key("alarm_hours"), help=about
        )
        next(cells).number_input("The day starts at, hour UTC", 0, 23, key=_key("day_starts_hour"))
        next(cells).number_input("Reviews a day", 0, MAX_REVIEWS, key=_key("reviews_a_day"))
        for target, name in BASE_RATE_FIELDS.items():
            label, about = f"Base rate for {target.data}, %", sidebar.BASE_RATE_HELP[target]
            next(cells).number_input(label, *rates, key=_key(name), placeholder="the model's", help=about)
        about = "A burn is sized to bring an event's Pc down to this."
        next(cells).text_input(_PCS["safe_pc"], key=_key("safe_pc"), help=about)
        about = "From a decision to its burn: to plan, screen and send it. A deadline is at least an hour more."
        next(cells).number_input(
            "Lead, hours",
            0.0,
            168.0,
            None,
            1.0,
            "%g",
            _key("lead_hours"),
            about,
            placeholder=f"up to {USUAL_LEAD_HOURS:g}",
        )
        about = "No smaller burn is offered."
        next(cells).number_input(
            "Least burn, m/s", 0.0, MAX_BURN_M_S, step=0.001, format="%g", key=_key("min_dv_m_s"), help=about
        )
        st.form_submit_button("Save settings", on_click=_save, args=(context,), disabled=not access.may_change())

    if context.settings.budget_unit == PERCENT:
        st.caption(
            f"The queue's budget is now {context.settings.review_percent}% of its events, so Reviews a day is not in "
            "force. Save another number here, or change the unit on the queue."
        )
    if problem := st.session_state.pop("settings_problem", None):
        st.error(escape(problem))


def _key(name: str) -> str:
    return f"setting {name}"


def _as_shown(settings: Settings) -> dict[str, float | str | None]:
    shown = {name: value for name, value in vars(settings).items() if name in _FIELDS}
    shown |= {name: format_limit(shown[name]) for name in _PCS}
    return shown | {name: shown[name] and round(100 * shown[name], 10) for name in _IN_PERCENT}


def _fill_fields(stored: Settings) -> None:
    """Values go in through the session: a field that is given a new `value` is a new field, and forgets its text."""
    state, shown = st.session_state, _as_shown(stored)
    before = _as_shown(state["settings_seen"]) if "settings_seen" in state and _key("red_pc") in state else None
    for name, value in shown.items():
        # What was typed and not saved stays.
        if before is None or (value != before[name] and state[_key(name)] == before[name]):
            state[_key(name)] = value
    state["settings_seen"] = stored


def _save(context: Context) -> None:
    """Only what was changed here, so that an older tab undoes nothing."""
    changes, seen = {}, st.session_state["settings_seen"]
    for name, before in _as_shown(seen).items():
        if (value := st.session_state[_key(name)]) != before:
            changes[name] = value / 100 if value and name in _IN_PERCENT else value

    if "reviews_a_day" in changes:
        changes["budget_unit"] = A_DAY
    try:
        changes |= {name: parse_pc(changes[name], label) for name, label in _PCS.items() if name in changes}
        context.change_settings(vars(seen), **changes)
    except (BeaconError, OSError) as error:
        st.session_state["settings_problem"] = error
        return
    st.toast(f"Settings saved, for {context.owner}.")
