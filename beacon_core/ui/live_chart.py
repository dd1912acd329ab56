"""A chart that follows a slider without being built again.

Streamlit replaces a Plotly chart whenever its figure changes, which takes the browser most of a slider's time. So in a
fragment's rerun the first figure is sent again, unchanged, and a script hands the new one to the chart that is there.
"""

import plotly.graph_objects as go
import streamlit as st

from beacon_core.ui import widgets
from beacon_core.ui.session import is_fragment_run

_SCRIPT = """export default function ({ data, parentElement }) {
    if (!data) return;
    const figure = JSON.parse(data), { template, ...layout } = figure.layout;
    let timer;
    const update = () => {
        const plot = parentElement.closest('[data-testid="stVerticalBlock"]').querySelector(".js-plotly-plot");
        if (plot?.layout) window.Plotly.react(plot, figure.data, { ...plot.layout, ...layout });
        else timer = setTimeout(update, 50);  // it is still being drawn
    };
    update();
    return () => clearTimeout(timer);
}"""


def live_chart(figure: go.Figure, about: str) -> None:
    """Draw a chart inside a fragment. Its figures must all have the same height, and the same keys in their layouts."""
    key, update = f"first figure {about}", None
    if is_fragment_run() and key in st.session_state:
        update = figure.to_json(validate=False)
    else:
        st.session_state[key] = figure
    with st.container(gap=None):
        widgets.chart(st.session_state[key], about)
        st.components.v2.component("live_chart", js=_SCRIPT, isolate_styles=False)(key=f"update {about}", data=update)
