"""The workspace's settings."""

import streamlit as st

from beacon_core.desk.desk import Desk
from beacon_core.readers.geometry import MAX_RADIUS_M
from beacon_core.triage.settings import MOST_REVIEWS, Settings
from beacon_core.ui.widgets import BASE_RATE_HELP


def settings_form(desk: Desk) -> None:
    old = desk.settings
    with st.form("settings", border=False):
        first, second = st.columns(4), st.columns(4, vertical_alignment="bottom")
        red = first[0].number_input("Red from a Pc of", 1e-12, 1.0, old.red_pc, 1e-5, "%.1e")
        yellow = first[1].number_input("Yellow from a Pc of", 1e-15, 1.0, old.yellow_pc, 1e-8, "%.1e")
        reviews = first[2].number_input("Reviews a day", 0, MOST_REVIEWS, old.reviews_a_day)
        start = first[3].number_input("The day starts at, hour UTC", 0, 23, old.day_starts_hour)
        hours = second[0].number_input("Deadline, hours before TCA", 0.0, 168.0, old.deadline_hours, 1.0, "%g")
        # A number_input can be left empty only if it starts empty, so stored values go in through the session.
        st.session_state.setdefault("stored_rate", old.base_rate and old.base_rate * 100)
        st.session_state.setdefault("stored_radius", old.default_radius_m)
        percent = second[1].number_input(
            "Base rate, %", 0.01, 50.0, None, key="stored_rate", placeholder="the model's", help=BASE_RATE_HELP
        )
        about = "For every message that gives no hard-body radius, in the workspace and in files."
        radius = second[2].number_input(
            "Default radius, m", 0.01, float(MAX_RADIUS_M), None, key="stored_radius", placeholder="none", help=about
        )
        about = "A watched or escalated red alarms from this long before its deadline, until it is decided again."
        alarm = second[3].number_input(
            "Alarm, hours before deadline", 0.0, 168.0, old.alarm_hours, 1.0, "%g", help=about
        )
        if st.form_submit_button("Save settings"):
            desk.save_settings(
                Settings(
                    red_pc=red,
                    yellow_pc=yellow,
                    reviews_a_day=reviews,
                    base_rate=percent and percent / 100,
                    default_radius_m=radius,
                    deadline_hours=hours,
                    day_starts_hour=start,
                    alarm_hours=alarm,
                )
            )
            st.session_state.pop("budget", None)
            st.toast("Settings saved.")
