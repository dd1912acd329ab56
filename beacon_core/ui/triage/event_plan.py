"""The event page's plan: the burn that is on record, the form that records one, and the brief."""

import re
from collections.abc import Callable
from dataclasses import replace

import pandas as pd
import streamlit as st

from beacon_core.desk.brief import draw_up
from beacon_core.desk.sizing import Sizing
from beacon_core.reports.brief import to_page, to_request
from beacon_core.triage.advice import Mobility, contacts_of
from beacon_core.triage.burn_outcome import BurnOutcome
from beacon_core.triage.burns import Burn
from beacon_core.triage.plans import STEPS, Plan, Stage
from beacon_core.ui import widgets
from beacon_core.ui.clock import EARLIEST, LATEST
from beacon_core.ui.triage.deciding import plan_form
from beacon_core.words import dv_words, pc_words, plain, time_words

_MOVERS = {"t": "The primary", "c": "The secondary"}


def show_outcome(outcome: BurnOutcome, safe_pc: float) -> None:
    short = f" That is above the safe Pc, {pc_words(safe_pc)}." if outcome.pc > safe_pc else ""
    total, *others = map(plain, outcome.others_sentences())
    words = f"**{outcome.own_sentence()}**{short} {total}" + "".join(f"\n- {line}" for line in others)
    (st.error if outcome.leaves_a_red else st.markdown)(words)


def on_record(sizing: Sizing) -> None:
    """Draw the plan, with what it does to the message that stands, and the buttons that move it on."""
    file, plan = sizing.file, sizing.file.plan
    if plan is None:
        return
    st.markdown(f"**{plain(plan)}.**")
    request = draw_up(sizing).request
    if request is not None and request.outcome is not None:
        show_outcome(request.outcome, sizing.safe_pc)
    if plan.stage is Stage.FLOWN:
        steps = {"It was not flown": Stage.DROPPED}
    else:
        steps = {"Mark screened": Stage.SCREENED, "Mark flown": Stage.FLOWN, "Drop the plan": Stage.DROPPED}
    plans = {label: replace(plan, stage=stage) for label, stage in steps.items()}
    plan_form(file.board, file.event, file.horizon, "on record", plans)


def new_plan(sizing: Sizing, picked: Burn | None) -> None:
    """Draw the form that puts a burn on record: the picked one, or one that BEACON did not size."""
    file = sizing.file
    movers = list(_MOVERS) if file.situation.mobility[1] is not Mobility.CANNOT else ["t"]
    first = "c" if file.situation.mobility[0] is Mobility.CANNOT and "c" in movers else "t"
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            key = file.event["event_id"]
            side = st.selectbox(
                "Who moves", movers, movers.index(first), _MOVERS.__getitem__, key=f"mover {key}", width=160
            )
            stage = st.selectbox("The burn is", STEPS, key=f"stage {key}", width=130)
            if side == "t" and picked is not None and picked.dv_m_s:
                plan = Plan(stage, side, sizing.epoch(picked), picked.dv_m_s)
                st.markdown(f"{dv_words(picked.dv_m_s)} at {time_words(sizing.epoch(picked))}")
            else:
                label = "Its time (UTC), if known"
                at = st.datetime_input(
                    label, None, EARLIEST, LATEST, key=f"at {key}", format="YYYY-MM-DD", step=60, width=220
                )
                plan = Plan(stage, side, None if at is None else pd.Timestamp(at, tz="UTC"))
        fields = ("burn_time", "burn_cm_s", *(f"{name} {key}" for name in ("mover", "stage", "at")))
        label = "Record the plan" if file.plan is None else "Record in place of the plan"
        plan_form(file.board, file.event, file.horizon, "new", {label: plan}, fields)


def brief_section(sizing: Sizing, picked: Callable[[], Burn | None]) -> None:
    """Draw the brief's downloads. Each asks for the picked burn when it is clicked, as one may just have been typed."""
    file, brief = sizing.file, draw_up(sizing, picked())
    st.subheader("The brief", anchor=False)
    name = re.sub(r"[^\w.-]", "_", f"brief_{file.event['event_id']}")
    with st.container(horizontal=True, vertical_alignment="center"):
        widgets.download_button(lambda: to_page(draw_up(sizing, picked())), name, "Brief to print", "html", quiet=False)
        widgets.download_button(
            lambda: to_request(draw_up(sizing, picked())), name, "Brief as JSON", "json", quiet=False
        )
        if brief.request is None:
            st.caption(f"It asks for no burn: {brief.why_no_burn}.")
        else:
            st.caption(f"It asks for {dv_words(brief.request.dv_m_s)} at {time_words(brief.request.epoch)}.")
    with st.expander("A draft for the other operator"):
        if contacts := contacts_of(file.detail.messages, "c"):
            widgets.contact(contacts)
        st.code(brief.note(), language=None, wrap_lines=True)
