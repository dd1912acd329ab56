"""What may come: the Pc and the model's forecast, and the burn."""

from dataclasses import replace

import pandas as pd
import streamlit as st
from streamlit import column_config as column

from beacon_core.charts import event as charts
from beacon_core.charts.event import pc_by_burn
from beacon_core.desk.event_file import BurnPlan, EventFile
from beacon_core.schema import numbers, risk_from_pc
from beacon_core.triage.advice import Mobility
from beacon_core.triage.burns import MOST_DV_M_S, Burn
from beacon_core.triage.event_detail import SeriesRole, forecast_sentence
from beacon_core.triage.settings import Band, Settings
from beacon_core.ui import widgets
from beacon_core.ui.triage.event_head import standing_words
from beacon_core.ui.triage.event_sections import series_rows
from beacon_core.words import burn_words, counted, pc_words, plain

_REASONS_SHOWN = 8


def forecast_section(file: EventFile) -> None:
    """Draw how the event is likely to end, beside its Pc so far."""
    if not file.detail.has("pc"):
        return
    has_forecast, settings = not file.why_no_forecast and len(file.detail.endings) > 0, file.settings
    left, right = st.columns([3, 2], gap="medium") if has_forecast else (st.container(), st.container())
    with left:
        st.subheader("Pc, message by message", anchor=False)
        flown, deadline_days = file.detail.flown(), file.situation.deadline_days
        widgets.chart(charts.pc_history(flown, settings.red_pc, settings.yellow_pc, deadline_days), "Pc history")
    if not has_forecast:
        return
    question, endings = file.board.models.of_event(file.event).question, file.detail.endings
    with right:
        st.subheader("How it is likely to end", anchor=False)
        st.markdown(f"**{forecast_sentence(endings, question, settings.red_risk)}**")
        widgets.chart(charts.likely_endings(endings, question, settings.red_risk), "The chance of each ending")
        st.caption(
            f"At a base rate of {file.event['base_rate']:.2%}, and if it is tracked on into its last day. The lines "
            "span the middle 80% of the model's members."
        )


def reasons_section(file: EventFile) -> None:
    if not file.why_no_forecast and len(file.detail.reasons):
        model = file.board.models.of_event(file.event)
        st.subheader(f"Why this chance of {model.card.chance_of}", anchor=False)
        widgets.chart(charts.reasons(file.detail.reasons[:_REASONS_SHOWN]), "The largest contributions to the chance")


def burn_section(file: EventFile) -> None:
    """It opens by itself only for an event that needs a burn, as it takes a second to work out."""
    candidates = file.detail.by_series[file.detail.by_series["role"] == SeriesRole.CANDIDATE]
    obstacle, is_needed = file.why_no_burn(), file.event["band"] == Band.RED or len(candidates) > 0
    if obstacle and not (is_needed and file.detail.has("t_x")) and candidates.empty:
        return
    st.subheader("The burn", anchor=False)
    if obstacle:
        st.caption(f"No burn can be sized: {obstacle}.")
    plan, settings = None, _with_tried_safe_pc(file.settings)
    if not obstacle and (is_needed or st.toggle("Size a burn for this event", key=f"burn {file.event['event_id']}")):
        with st.spinner("Sizing the burn"):
            plan = file.burn_plan(settings.safe_pc)

    if plan is not None:
        _plan_section(file, plan, settings)
    if len(candidates):
        st.markdown("**Candidate burns that the provider has screened**")
        series_rows(file, candidates.drop(columns="role"), "candidate_burns")
    if plan is not None and plan.now is not None and plan.now.dv_m_s:
        _other_events(file, plan.now)


def _with_tried_safe_pc(settings: Settings) -> Settings:
    tried = st.session_state.get("safe_pc")
    return replace(settings, safe_pc=tried) if tried and tried < settings.red_pc else settings


def _plan_section(file: EventFile, plan: BurnPlan, settings: Settings) -> None:
    left, right = st.columns([5, 2], gap="medium")
    with left:
        widgets.chart(pc_by_burn(plan.grid, plan.by_time, settings), "Pc against the burn's size and time")
    with right:
        st.markdown(_plan_words(file, plan, settings.safe_pc))
        about = "A what-if, for you alone. The team's safe Pc is in Settings."
        usual = pc_words(file.settings.safe_pc)
        tried = st.number_input(
            "Try another safe Pc", 1e-12, None, None, 1e-6, "%e", "safe_pc", about, placeholder=usual
        )
        if tried and tried != settings.safe_pc:
            st.warning(f"That is not below the red limit, {pc_words(settings.red_pc)}, so {usual} is used.")
        widgets.download(plan.grid, "burns")

    if file.situation.mobility[0] is Mobility.CANNOT:
        st.warning("The message says that the primary cannot manoeuvre. This is what a burn would do if it could.")
    enlarged = not plan.study.radius_m <= 1.02 * numbers(file.detail.standing, "radius")[0]
    radius = f" The radius is taken as {plan.study.radius_m:.3g} m, which gives the Pc that stands." if enlarged else ""
    st.caption(
        "This sizes an along-track burn of the primary. **The provider must screen it before it is flown**, since it "
        f"can make new events that BEACON cannot see. {standing_words(file)}, with its covariances kept.{radius}"
    )


def _plan_words(file: EventFile, plan: BurnPlan, safe_pc: float) -> str:
    safe = pc_words(safe_pc)
    if plan.now is None:
        return f"**No burn of up to {MOST_DV_M_S:g} m/s reaches {safe}** in the time that is left."
    if plan.now.dv_m_s == 0:
        return f"**No burn is needed** to be below {safe}."
    words = f"**The smallest burn that reaches {safe} is {_described(plan.now)}.**"
    if plan.cost_of_waiting_m_s == 0:
        return f"{words} One as small is still possible after the next message, so waiting for it costs nothing."
    if plan.after_waiting is not None and plan.cost_of_waiting_m_s is not None:
        cost = f"about {burn_words(plan.cost_of_waiting_m_s)}"
        return f"{words} After the next message it is {_described(plan.after_waiting)}, so waiting costs {cost}."
    if len(file.situation.schedule.days):
        return f"{words} After the next message, none is enough."
    return f"{words} No message is expected before the deadline."


def _described(burn: Burn) -> str:
    way = "forward" if burn.dv_m_s > 0 else "backward"
    return f"{burn_words(abs(burn.dv_m_s))} {way}, {burn.hours_before:.1f} h before TCA"


def _other_events(file: EventFile, burn: Burn) -> None:
    with st.spinner("Checking the satellite's other events"):
        others = file.effect_on_others(burn)
    if others.empty:
        st.caption("The satellite has no other open event after that burn.")
        return

    known, worse = others["pc_after"].notna(), others["objects"][others["worse"]].tolist()
    named = f": {plain(', '.join(worse[:3]))}{' and more' if len(worse) > 3 else ''}" if worse else ""
    unknown = f" Its effect on {(~known).sum():,} more cannot be worked out." if not known.all() else ""
    st.markdown(
        f"**The smallest burn puts {len(worse)} of the satellite's {counted(known.sum(), 'other open event')} "
        f"in a worse band{named}.**{unknown}"
    )
    shown = pd.DataFrame(
        {
            "Objects": others["objects"],
            "tca": others["tca"],
            "standing_pc": others["standing_pc"],
            "pc_after": others["pc_after"],
            "Band after": [[band] for band in file.settings.band(risk_from_pc(others["pc_after"].to_numpy()))],
            "miss_distance": others["miss_distance"],
            "miss_after": others["miss_after"],
        }
    )
    columns = {
        "tca": widgets.time_column("TCA"),
        "Band after": widgets.band_column("Band after"),
        "standing_pc": column.NumberColumn("Pc now", format="%.1e"),
        "pc_after": column.NumberColumn("BEACON's Pc after", format="%.1e"),
        "miss_distance": column.NumberColumn("Miss, m", format="%.0f"),
        "miss_after": column.NumberColumn("Miss after, m", format="%.0f"),
    }
    height = min(38 + 31 * len(shown), 195)
    widgets.table(shown, "other_events_after_burn", file=others, column_config=columns, row_height=31, height=height)
