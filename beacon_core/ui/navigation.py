"""The pages in screen order, and moving between them."""

from pathlib import Path

import streamlit as st

from beacon_core.paths import APP_ROOT

SECTIONS = {
    "Triage": {"queue": "Queue", "event": "Event", "manoeuvre": "Manoeuvre", "handover": "Handover"},
    "Evidence": {
        "budget": "Review budget",
        "precision_recall": "Precision-recall",
        "reliability": "Reliability",
        "leakage": "Split leakage",
        "track_record": "Track record",
        "policy": "Policy",
    },
    "Setup": {"data": "Data", "model": "Model", "settings": "Settings"},
}
_SHARED = ("data", "model", "clock", "horizon", "base_rate")


def page_path(name: str) -> Path:
    names = [page for titles in SECTIONS.values() for page in titles]
    return APP_ROOT / "pages" / f"{names.index(name) + 1}_{name}.py"


def keep_in_url(name: str, value: str | None) -> None:
    """Set a URL parameter, or remove it if the value is None.

    This is for choices that several pages share. Streamlit's own binding resets a control when Back changes the page.
    """
    if value is None:
        st.query_params.pop(name, None)
    elif st.query_params.get(name) != value:
        st.query_params[name] = value


def carry_over(key: str) -> None:
    """Send a shared control's value to the browser. One that came from a link would be lost on the next page."""
    st.session_state[key] = st.session_state.get(key)


def go_to(page: str, **choices: str) -> None:
    """Switch to a page, keeping the URL's data, model, clock, horizon and base rates. `choices` are added to it."""
    shared = {name: st.query_params[name] for name in _SHARED if name in st.query_params}
    st.switch_page(page_path(page), query_params=shared | choices)


def add_style_and_script() -> None:
    """Add the layout's few rules, and the script that keeps one step of history for each page."""
    style, script = (Path(__file__).with_name(name).read_text("utf-8") for name in ("layout.css", "one_step_a_page.js"))
    st.html(f"<style>{style}</style><script>{script}</script>", unsafe_allow_javascript=True)
