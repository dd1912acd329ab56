"""Ask the browser how wide the page is, so that the queue can show as many columns as fit."""

import streamlit as st

# A screen of 1280 pixels with the sidebar open. The browser answers only if its own differs, since that costs a rerun.
_USUAL_PX = 988
_SCRIPT = """export default function ({ data, parentElement, setStateValue }) {
    const place = parentElement.closest('[data-testid="stVerticalBlock"]');
    let known = data;  // so that it answers once: it also runs while the next page is drawn, and would restart that
    const observer = new ResizeObserver(() => {
        const spare = place.clientWidth - known;
        if (place.clientWidth === 0 || (spare >= 0 && spare <= 60)) return;
        known = place.clientWidth - 20;
        setStateValue("width", known);
    });
    observer.observe(place);
    return () => observer.disconnect();
}"""


def content_width() -> int:
    """Return the width of the page's content in pixels."""
    measure = st.components.v2.component("content_width", js=_SCRIPT, isolate_styles=False)
    width = (st.session_state.get("content_width") or {}).get("width") or st.session_state.get("last width", _USUAL_PX)
    st.session_state["last width"] = width = int(width)
    measure(key="content_width", data=width, on_width_change=lambda: None)
    return width
