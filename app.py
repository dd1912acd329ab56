"""BEACON's entry point. Run it with `beacon app` or `streamlit run app.py`.

It imports little, so that the server listens at once. The rest is loaded while the browser loads its own part.
"""

import streamlit as st

from beacon_core.store.sqlite_version import check_sqlite
from beacon_core.ui import warm_up
from beacon_core.ui.server import server_options


def main() -> None:
    warm_up.wait()
    from beacon_core.ui.frame import draw_page

    draw_page()


check_sqlite()
# Without this, a deep link on a cold server would skip this file and run a page on its own.
app = st.App(main, lifespan=warm_up.lifespan, **server_options())
