"""What is around every page: the navigation and the shared sidebar."""

import streamlit as st

from beacon_core.errors import BeaconError
from beacon_core.formatting import escape
from beacon_core.ui import access, background, models, sidebar, widgets
from beacon_core.ui.navigation import SECTIONS, add_style_and_script, page_path


def draw_page() -> None:
    st.set_page_config(layout="wide", initial_sidebar_state=232)
    pages = {
        section: [st.Page(page_path(name), title=title, default=name == "queue") for name, title in titles.items()]
        for section, titles in SECTIONS.items()
    }
    is_admitted = access.admit()
    # The pages are registered even for a visitor who is not admitted, so that their link survives signing in.
    page = st.navigation(pages, expanded=True, position="sidebar" if is_admitted else "hidden")
    st.set_page_config(page_title=f"{page.title} · BEACON")
    if not is_admitted:
        return
    sidebar.begin()
    access.account_box()
    st.sidebar.caption("**BEACON** is research software, not validated for operations. Times are UTC.")
    with st.sidebar:
        add_style_and_script()
    try:
        background.finish_upgrade()
        models.missing_notice()
        widgets.show_announcements()
        page.run()
    except (BeaconError, OSError) as error:
        st.error(escape(error))
