"""The Event page's sections on the burn: the plan on record, the trade space in which to pick a burn, and the brief.

`trade_space_for` makes the trade space, `burn_section` draws it, and `brief_section` offers the picked burn as a file.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import pandas as pd
import streamlit as st
from streamlit import column_config as column

from beacon_core.charts.event import pc_by_burn
from beacon_core.encounter.burn import MAX_BURN_LEAD_HOURS, MAX_BURN_M_S
from beacon_core.errors import BeaconError
from beacon_core.formatting import escape, format_burn, format_pc, format_speed, format_time
from beacon_core.manoeuvres.brief import make_brief
from beacon_core.manoeuvres.effect import BurnEffect
from beacon_core.manoeuvres.plan import STEPS, Plan
from beacon_core.manoeuvres.search import Burn
from beacon_core.manoeuvres.trade_space import TradeSpace
from beacon_core.reports.brief import MUST_BE_SCREENED, to_html_page, to_json_request
from beacon_core.schema import numbers
from beacon_core.triage.assessment import Assessment, Mobility, contacts_of
from beacon_core.triage.decisions import Stage
from beacon_core.triage.event_detail import SeriesRole
from beacon_core.ui import widgets
from beacon_core.ui.event.head import describe_governing_message
from beacon_core.ui.event.sections import series_rows
from beacon_core.ui.widgets import parse_pc, pc_column

# decisions.plan_form, for one event of one queue.
_PlanForm = Callable[..., None]
_MOVERS = {"t": "The primary", "c": "The secondary"}

# By event id, the time and size that the analyst chose.
_Picks = dict[str, tuple[pd.Timestamp, float]]


def brief_section(trade_space: TradeSpace, picked: Callable[[], Burn | None]) -> None:
    """Draw the brief's downloads. Each calls `picked` when it is clicked, since a burn may just have been typed."""
    assessment, brief = trade_space.assessment, make_brief(trade_space, picked())
    st.subheader("The brief", anchor=False)
    name = re.sub(r"[^\w.-]", "_", f"brief_{assessment.event['event_id']}")
    with st.container(horizontal=True, vertical_alignment="center"):
        widgets.download_button(
            lambda: to_html_page(make_brief(trade_space, picked())), name, "Brief to print", "html", quiet=False
        )
        widgets.download_button(
            lambda: to_json_request(make_brief(trade_space, picked())), name, "Brief as JSON", "json", quiet=False
        )
        if brief.request is None:
            st.caption(f"It asks for no burn: {brief.why_no_burn}.")
        else:
            st.caption(f"It asks for {format_burn(brief.request.dv_m_s)} at {format_time(brief.request.epoch)}.")
    with st.expander("A draft for the other operator"):
        if contacts := contacts_of(assessment.detail.messages, "c"):
            widgets.contact(contacts)
        st.code(brief.draft_note(), language=None, wrap_lines=True)


def trade_space_for(assessment: Assessment) -> TradeSpace:
    """Return the event's trade space, with the safe Pc that the analyst has typed if that is valid."""
    with suppress(BeaconError):  # its field says what is wrong
        return TradeSpace(assessment, _tried_safe_pc(assessment))
    return TradeSpace(assessment)


def burn_section(trade_space: TradeSpace, plan_form: _PlanForm) -> Callable[[], Burn | None]:
    """Draw the plan and the burns that could be flown, and return a way to ask which one is picked.

    Sizing takes a second, so it starts by itself only for a red that has no burn on record.
    """
    assessment, obstacle = trade_space.assessment, trade_space.why_not_sizable()
    candidates = assessment.detail.by_series[assessment.detail.by_series["role"] == SeriesRole.CANDIDATE]
    if obstacle and not trade_space.is_needed and candidates.empty and assessment.plan is None:
        return lambda: None
    st.subheader("The plan" if obstacle else "The burn", anchor=False)
    widgets.warnings(trade_space.describe_other_plans())
    with st.container():
        _plan_on_record(trade_space, plan_form)
    if obstacle:
        st.caption(f"No burn can be sized: {obstacle}.")
    is_open = trade_space.is_needed and assessment.plan is None and not obstacle
    if not is_open and not assessment.situation.is_over:
        is_open = st.toggle(_toggle_label(trade_space), key=f"burn {assessment.event['event_id']} {assessment.plan}")

    picks = st.session_state.setdefault("picked_burns", {})

    def picked() -> Burn | None:
        if obstacle or not is_open:
            return None
        own = picks.get(assessment.event["event_id"])
        return trade_space.burn_at(*own) if own else trade_space.on_record() or trade_space.suggested()

    if is_open:
        with st.container():
            if not obstacle:
                _chart_and_picker(trade_space, picked(), picks)
        _new_plan(trade_space, plan_form, picked())
    if len(candidates):
        st.markdown("**Candidate burns that the provider has screened**")
        series_rows(assessment, candidates.drop(columns="role"), "candidate_burns")
    return picked


def _show_effect(effect: BurnEffect, safe_pc: float) -> None:
    """Say what a burn does to this event and to the satellite's others. It is an error box if a red remains."""
    short = f" That is above the safe Pc, {format_pc(safe_pc)}." if effect.pc > safe_pc else ""
    total, *others = map(escape, effect.others_sentences())
    text = f"**{effect.own_sentence()}**{short} {total}" + "".join(f"\n- {line}" for line in others)
    (st.error if effect.leaves_a_red else st.markdown)(text)


def _plan_on_record(trade_space: TradeSpace, plan_form: _PlanForm) -> None:
    """Draw the plan, with its effect on the governing message, and the buttons that change its stage."""
    plan = trade_space.assessment.plan
    if plan is None:
        return
    st.markdown(f"**{escape(plan)}.**")
    request = make_brief(trade_space).request
    if request is not None and request.effect is not None:
        _show_effect(request.effect, trade_space.safe_pc)
    if plan.stage is Stage.FLOWN:
        steps = {"It was not flown": Stage.DROPPED}
    else:
        steps = {"Mark screened": Stage.SCREENED, "Mark flown": Stage.FLOWN, "Drop the plan": Stage.DROPPED}
    plans = {label: replace(plan, stage=stage) for label, stage in steps.items()}
    plan_form("on record", plans)


def _new_plan(trade_space: TradeSpace, plan_form: _PlanForm, picked: Burn | None) -> None:
    """Draw the form that puts a burn on record: the picked one, or one that BEACON did not size."""
    assessment = trade_space.assessment
    movers = list(_MOVERS) if assessment.situation.mobility[1] is not Mobility.CANNOT else ["t"]
    first = "c" if assessment.situation.mobility[0] is Mobility.CANNOT and "c" in movers else "t"
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            key = assessment.event["event_id"]
            side = st.selectbox(
                "Who moves", movers, movers.index(first), _MOVERS.__getitem__, key=f"mover {key}", width=160
            )
            stage = st.selectbox("The burn is", STEPS, key=f"stage {key}", width=130)
            if side == "t" and picked is not None and picked.dv_m_s:
                plan = Plan(stage, side, trade_space.epoch(picked), picked.dv_m_s)
                st.markdown(f"{format_burn(picked.dv_m_s)} at {format_time(trade_space.epoch(picked))}")
            else:
                at = widgets.time_field("Its time (UTC), if known", f"at {key}", step=60, width=220)
                plan = Plan(stage, side, at)
        fields = ("burn_time", "burn_cm_s", *(f"{name} {key}" for name in ("mover", "stage", "at")))
        label = "Record the plan" if assessment.plan is None else "Record in place of the plan"
        plan_form("new", {label: plan}, fields)


def _tried_safe_pc(assessment: Assessment) -> float | None:
    """Return the safe Pc that the analyst has typed, or None. Raise a BeaconError if it is not valid."""
    text = st.session_state.get("safe_pc", "").strip()
    tried = parse_pc(text, "Safe Pc") if text else None
    if tried is not None and tried >= assessment.settings.red_pc:
        raise BeaconError(f"That is not below the red limit, {format_pc(assessment.settings.red_pc)}.")
    return tried


def _toggle_label(trade_space: TradeSpace) -> str:
    if trade_space.assessment.plan is None:
        return "Record a burn" if trade_space.why_not_sizable() else "Size a burn for this event"
    return "Plan a further burn" if trade_space.includes_planned_burn else "Change the plan"


def _chart_and_picker(trade_space: TradeSpace, chosen: Burn | None, picks: _Picks) -> None:
    assessment, options = trade_space.assessment, trade_space.options()
    st.markdown(_describe_smallest_burn(trade_space))

    def pick_on_the_chart(hours: float, cm_s: float) -> None:
        picks[assessment.event["event_id"]] = trade_space.epoch(Burn(hours, 0)), round(cm_s / 100, 8)

    left, right = st.columns([5, 2], gap="medium") if len(options.grid) else (st.container(), st.container())
    if len(options.grid):
        with left:
            figure = pc_by_burn(
                options.grid, trade_space.offered(), chosen, replace(assessment.settings, safe_pc=trade_space.safe_pc)
            )
            widgets.chart(figure, "Pc against the burn's size and time", pick_on_the_chart)
    with right:
        _fields(trade_space, chosen, picks)
        _safe_pc_field(assessment)
    with st.container():
        effect = _result(trade_space, chosen) if chosen and chosen.dv_m_s else None
    st.caption(_describe_method(trade_space))
    if effect is not None and len(effect.others):
        with st.expander("The satellite's other open events, after this burn"):
            _other_events(effect.others)
    if len(options.grid):
        widgets.download(options.grid.dropna(), "burns", "Download the chart's burns")


def _fields(trade_space: TradeSpace, chosen: Burn | None, picks: _Picks) -> None:
    """Draw the picked burn's time and size. Until the analyst picks one, they follow the suggestion."""
    state, most, key = st.session_state, 100 * MAX_BURN_M_S, trade_space.assessment.event["event_id"]

    def typed() -> None:
        if state["burn_time"] is not None:
            picks[key] = pd.Timestamp(state["burn_time"], tz="UTC"), round((state["burn_cm_s"] or 0) / 100, 8)

    def forget() -> None:
        picks.pop(key, None)

    state["burn_time"] = chosen and trade_space.epoch(chosen).tz_localize(None).to_pydatetime()
    state["burn_cm_s"] = round(100 * chosen.dv_m_s, 6) if chosen else 0.0
    widgets.time_field("Burn at (UTC)", "burn_time", step=60, on_change=typed)
    about = "Along the track. Forward is positive."
    st.number_input("Size, cm/s", -most, most, step=0.1, format="%g", key="burn_cm_s", help=about, on_change=typed)
    if key in picks:
        st.button("Undo my pick", on_click=forget, type="tertiary")
    else:
        st.caption("Click the chart, or type a time and a size.")


def _result(trade_space: TradeSpace, burn: Burn) -> BurnEffect | None:
    """Draw and return the effect of a burn. Return None if its time is after TCA, or too long before."""
    if problem := trade_space.why_not_flyable(burn):
        st.warning(f"It cannot be flown: {problem}.")
    if not 0 < burn.hours_before <= MAX_BURN_LEAD_HOURS:
        return None
    effect = trade_space.effect(burn)
    _show_effect(effect, trade_space.safe_pc)
    return effect


def _safe_pc_field(assessment: Assessment) -> None:
    about, usual = "For you alone. The team's safe Pc is in Settings.", format_pc(assessment.settings.safe_pc)
    st.text_input("Try another safe Pc", key="safe_pc", help=about, placeholder=usual)
    try:
        _tried_safe_pc(assessment)
    except BeaconError as error:
        st.warning(escape(f"{error} {usual} is used."))


def _describe_smallest_burn(trade_space: TradeSpace) -> str:
    burn, safe = trade_space.suggested(), format_pc(trade_space.safe_pc)
    if burn is None:
        return f"**No burn is offered:** {trade_space.why_no_burn_suffices()}."
    if burn.dv_m_s == 0:
        return f"**No burn is needed** to be below {safe}."
    when = f"{format_time(trade_space.epoch(burn))}, {burn.hours_before:.1f} h before TCA"
    sparing = "" if burn in trade_space.offered() else " and turns no other event red"
    text = f"**The smallest burn that reaches {safe}{sparing} is {format_burn(burn.dv_m_s)}, at {when}.**"
    if burn == trade_space.after_waiting:
        cost = trade_space.cost_of_waiting_m_s
        saving = f" Deciding now would save {format_speed(cost)}." if cost else ""
        return f"{text} It can still be flown if you wait for the next message.{saving}"
    if trade_space.after_waiting is not None:
        return f"{text} After the next message it is {format_burn(trade_space.after_waiting.dv_m_s)}."
    return (
        f"{text} After the next message, none is enough."
        if len(trade_space.assessment.situation.schedule.days)
        else text
    )


def _describe_method(trade_space: TradeSpace) -> str:
    assessment, event = trade_space.assessment, trade_space.assessment.event
    text = [
        f"**{MUST_BE_SCREENED}** The satellite needs {event['lead_hours']:g} h from a decision to a burn, and its",
        f"least burn is {format_speed(event['min_dv_m_s'])}.",
        f"{describe_governing_message(assessment)}, with its covariances kept.",
    ]
    if not trade_space.radius_m <= 1.02 * numbers(assessment.detail.governing, "radius")[0]:
        text.append(f"The radius is taken as {trade_space.radius_m:.3g} m, which gives the governing Pc.")
    if trade_space.includes_planned_burn:
        text.append("**That message may already hold the burn on record, so this one would come on top of it.**")
    return " ".join(text)


def _other_events(others: pd.DataFrame) -> None:
    columns = {
        "objects": column.TextColumn("Objects"),
        "tca": widgets.time_column("TCA"),
        "pc": pc_column("Pc now"),
        "pc_after": pc_column("Pc after"),
        "band_after": widgets.band_column("Band after"),
        "miss_distance": widgets.miss_column(),
        "miss_after": widgets.miss_column("Miss after, m"),
    }
    shown = others[list(columns)].assign(band_after=[[band] for band in others["band_after"]])
    widgets.table(shown, "other_events_after_burn", columns, file=others, max_height=288)
