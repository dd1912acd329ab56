"""The Manoeuvre page's downloads: the brief, the request, the notification, and a draft for the other operator."""

import re
from functools import partial

import streamlit as st

from beacon_core.errors import BeaconError
from beacon_core.formatting import escape, format_burn, format_time
from beacon_core.manoeuvres.brief import Brief, make_brief
from beacon_core.manoeuvres.plan import satellites_of
from beacon_core.manoeuvres.trade_space import TradeSpace
from beacon_core.reports import opm
from beacon_core.reports.brief import to_html_page, to_json_request
from beacon_core.service.event import assess
from beacon_core.service.manoeuvres import open_trade_space
from beacon_core.service.queue import Queue
from beacon_core.triage.assessment import contacts_of, is_inert
from beacon_core.triage.decisions import Stage
from beacon_core.triage.queue import event_labels
from beacon_core.ui import widgets
from beacon_core.ui.manoeuvre.sizing import Picked


def hand_off(queue: Queue, horizon: str, space: TradeSpace, picked: Picked) -> None:
    """Draw the downloads for one event. Each calls `picked` when clicked, since a burn may just have been typed."""
    st.subheader("The hand-off", anchor=False)
    events = space.events.set_index("event_id", drop=False)
    labels, linked = event_labels(events).to_dict(), st.query_params.get("event")
    first = list(labels).index(linked) if linked in labels else 0
    event_id = st.selectbox(
        "For event", list(labels), first, labels.__getitem__, f"brief {space.satellite} {linked}", width=420
    )
    assessment = assess(queue, events.loc[event_id], horizon)
    # A brief is about the primary's plan, and in this event the satellite may be the secondary.
    is_primary = satellites_of(events, "t")[event_id] == space.satellite
    of_primary = space if is_primary else open_trade_space(queue, events.loc[event_id], horizon)

    def brief() -> Brief:
        return make_brief(assessment, of_primary, picked() if is_primary else None)

    shown, name = brief(), re.sub(r"[^\w.-]", "_", f"brief_{event_id}")
    with st.container(horizontal=True, vertical_alignment="center"):
        widgets.download_button(lambda: to_html_page(brief()), name, "Brief to print", "html", quiet=False)
        widgets.download_button(lambda: to_json_request(brief()), name, "Brief as JSON", "json", quiet=False)
        problem = _notifications(queue, shown)
    if shown.request is None:
        st.caption(f"The brief asks for no burn: {escape(shown.why_no_burn)}. {problem}")
    else:
        st.caption(
            f"The brief asks for {format_burn(shown.request.dv_m_s)} at {format_time(shown.request.at)}. {problem}"
        )
    if not is_inert(assessment.detail.messages, "c").all():
        with st.expander("A draft for the other operator"):
            if contacts := contacts_of(assessment.detail.messages, "c"):
                widgets.contact(contacts)
            st.code(shown.draft_note(), language=None, wrap_lines=True)


def _notifications(queue: Queue, brief: Brief) -> str:
    """Draw the buttons for Space-Track's notification and any cancellation. Return why there is none, if so."""
    label, originator, now = "Notification (OPM)", queue.settings.originator, queue.context.clock.real()
    try:
        contents = {
            burn: opm.to_opm(burn, brief.assessment.event, originator, now) for burn in opm.burns_to_notify(brief)
        }
    except BeaconError as error:
        st.button(label, icon=":material/download:", disabled=True)
        return escape(error)
    # Space-Track knows a burn by its minute, so a cancellation must not undo a later burn at the same time.
    by_name = {opm.file_name(burn, originator): burn for burn in reversed(contents)}
    for name, burn in reversed(by_name.items()):
        words = f"Cancel the burn of {format_time(burn.at)} (OPM)" if burn.stage is Stage.DROPPED else label
        widgets.download_button(partial(bytes, contents[burn]), name, words, "opm", quiet=False)
    return ""
