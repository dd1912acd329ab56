"""The event page's burn: the chart, and the burn that the analyst picks on it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import pandas as pd
import streamlit as st
from streamlit import column_config as column

from beacon_core.charts.event import pc_by_burn
from beacon_core.desk.event_file import EventFile
from beacon_core.desk.sizing import Sizing
from beacon_core.encounter.burn import MOST_DV_M_S, MOST_HOURS
from beacon_core.errors import BeaconError
from beacon_core.reports.brief import MUST_BE_SCREENED
from beacon_core.schema import numbers
from beacon_core.triage.burn_outcome import BurnOutcome
from beacon_core.triage.burns import Burn
from beacon_core.triage.event_detail import SeriesRole
from beacon_core.ui import widgets
from beacon_core.ui.clock import EARLIEST, LATEST
from beacon_core.ui.grid import pc_column, typed_pc
from beacon_core.ui.triage import event_plan
from beacon_core.ui.triage.event_head import standing_words
from beacon_core.ui.triage.event_sections import series_rows
from beacon_core.words import burn_words, dv_words, pc_words, plain, time_words

# By event id, the time and size that the analyst chose.
Picks = dict[str, tuple[pd.Timestamp, float]]


def sizing_of(file: EventFile) -> Sizing:
    with suppress(BeaconError):  # its field says what is wrong
        return Sizing(file, _tried_safe_pc(file))
    return Sizing(file)


def _tried_safe_pc(file: EventFile) -> float | None:
    text = st.session_state.get("safe_pc", "").strip()
    tried = typed_pc(text, "Safe Pc") if text else None
    if tried is not None and tried >= file.settings.red_pc:
        raise BeaconError(f"That is not below the red limit, {pc_words(file.settings.red_pc)}.")
    return tried


def burn_section(sizing: Sizing) -> Callable[[], Burn | None]:
    """Draw the plan and the burns that could be flown, and return a way to ask which one is picked.

    Sizing takes a second, so it starts by itself only for a red that has no burn on record.
    """
    file, obstacle = sizing.file, sizing.why_none()
    candidates = file.detail.by_series[file.detail.by_series["role"] == SeriesRole.CANDIDATE]
    if obstacle and not sizing.is_needed and candidates.empty and file.plan is None:
        return lambda: None
    st.subheader("The plan" if obstacle else "The burn", anchor=False)
    widgets.warnings(sizing.other_plans_words())
    with st.container():
        event_plan.on_record(sizing)
    if obstacle:
        st.caption(f"No burn can be sized: {obstacle}.")
    is_open = sizing.is_needed and file.plan is None and not obstacle
    if not is_open and not file.situation.is_over:
        is_open = st.toggle(_opening_words(sizing), key=f"burn {file.event['event_id']} {file.plan}")

    picks = st.session_state.setdefault("picked_burns", {})

    def picked() -> Burn | None:
        if obstacle or not is_open:
            return None
        own = picks.get(file.event["event_id"])
        return sizing.burn_at(*own) if own else sizing.on_record() or sizing.suggested()

    if is_open:
        with st.container():
            if not obstacle:
                _chart_and_picker(sizing, picked(), picks)
        event_plan.new_plan(sizing, picked())
    if len(candidates):
        st.markdown("**Candidate burns that the provider has screened**")
        series_rows(file, candidates.drop(columns="role"), "candidate_burns")
    return picked


def _opening_words(sizing: Sizing) -> str:
    if sizing.file.plan is None:
        return "Record a burn" if sizing.why_none() else "Size a burn for this event"
    return "Plan a further burn" if sizing.starts_from_the_plan else "Change the plan"


def _chart_and_picker(sizing: Sizing, chosen: Burn | None, picks: Picks) -> None:
    file, options = sizing.file, sizing.options()
    st.markdown(_smallest_words(sizing))

    def pick_on_the_chart(hours: float, cm_s: float) -> None:
        picks[file.event["event_id"]] = sizing.epoch(Burn(hours, 0)), round(cm_s / 100, 8)

    left, right = st.columns([5, 2], gap="medium") if len(options.grid) else (st.container(), st.container())
    if len(options.grid):
        with left:
            figure = pc_by_burn(options.grid, sizing.offered(), chosen, replace(file.settings, safe_pc=sizing.safe_pc))
            widgets.chart(figure, "Pc against the burn's size and time", pick_on_the_chart)
    with right:
        _fields(sizing, chosen, picks)
        _safe_pc_field(file)
    with st.container():
        outcome = _result(sizing, chosen) if chosen and chosen.dv_m_s else None
    st.caption(_method_words(sizing))
    if outcome is not None and len(outcome.others):
        with st.expander("The satellite's other open events, after this burn"):
            _other_events(outcome.others)
    if len(options.grid):
        widgets.download(options.grid.dropna(), "burns", "Download the chart's burns")


def _fields(sizing: Sizing, chosen: Burn | None, picks: Picks) -> None:
    """Draw the picked burn's time and size. Until the analyst picks one, they follow the suggestion."""
    state, most, key = st.session_state, 100 * MOST_DV_M_S, sizing.file.event["event_id"]

    def typed() -> None:
        if state["burn_time"] is not None:
            picks[key] = pd.Timestamp(state["burn_time"], tz="UTC"), round((state["burn_cm_s"] or 0) / 100, 8)

    def forget() -> None:
        picks.pop(key, None)

    state["burn_time"] = chosen and sizing.epoch(chosen).tz_localize(None).to_pydatetime()
    state["burn_cm_s"] = round(100 * chosen.dv_m_s, 6) if chosen else 0.0
    st.datetime_input(
        "Burn at (UTC)", None, EARLIEST, LATEST, key="burn_time", format="YYYY-MM-DD", step=60, on_change=typed
    )
    about = "Along the track. Forward is positive."
    st.number_input("Size, cm/s", -most, most, step=0.1, format="%g", key="burn_cm_s", help=about, on_change=typed)
    if key in picks:
        st.button("Undo my pick", on_click=forget, type="tertiary")
    else:
        st.caption("Click the chart, or type a time and a size.")


def _result(sizing: Sizing, burn: Burn) -> BurnOutcome | None:
    if problem := sizing.why_not_flyable(burn):
        st.warning(f"It cannot be flown: {problem}.")
    if not 0 < burn.hours_before <= MOST_HOURS:
        return None
    outcome = sizing.outcome(burn)
    event_plan.show_outcome(outcome, sizing.safe_pc)
    return outcome


def _safe_pc_field(file: EventFile) -> None:
    about, usual = "For you alone. The team's safe Pc is in Settings.", pc_words(file.settings.safe_pc)
    st.text_input("Try another safe Pc", key="safe_pc", help=about, placeholder=usual)
    try:
        _tried_safe_pc(file)
    except BeaconError as error:
        st.warning(plain(f"{error} {usual} is used."))


def _smallest_words(sizing: Sizing) -> str:
    burn, safe = sizing.suggested(), pc_words(sizing.safe_pc)
    if burn is None:
        return f"**No burn is offered:** {sizing.why_none_is_enough()}."
    if burn.dv_m_s == 0:
        return f"**No burn is needed** to be below {safe}."
    when = f"{time_words(sizing.epoch(burn))}, {burn.hours_before:.1f} h before TCA"
    sparing = "" if burn in sizing.offered() else " and turns no other event red"
    words = f"**The smallest burn that reaches {safe}{sparing} is {dv_words(burn.dv_m_s)}, at {when}.**"
    if burn == sizing.after_waiting:
        cost = sizing.cost_of_waiting_m_s
        saving = f" Deciding now would save {burn_words(cost)}." if cost else ""
        return f"{words} It can still be flown if you wait for the next message.{saving}"
    if sizing.after_waiting is not None:
        return f"{words} After the next message it is {dv_words(sizing.after_waiting.dv_m_s)}."
    return f"{words} After the next message, none is enough." if len(sizing.file.situation.schedule.days) else words


def _method_words(sizing: Sizing) -> str:
    file, event = sizing.file, sizing.file.event
    words = [
        f"**{MUST_BE_SCREENED}** The satellite needs {event['lead_hours']:g} h from a decision to a burn, and its",
        f"least burn is {burn_words(event['min_dv_m_s'])}. {standing_words(file)}, with its covariances kept.",
    ]
    if not sizing.radius_m <= 1.02 * numbers(file.detail.standing, "radius")[0]:
        words.append(f"The radius is taken as {sizing.radius_m:.3g} m, which gives the Pc that stands.")
    if sizing.starts_from_the_plan:
        words.append("**That message may already hold the burn on record, so this one would come on top of it.**")
    return " ".join(words)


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
    height = min(38 + 31 * len(shown), 288)
    widgets.table(shown, "other_events_after_burn", file=others, column_config=columns, row_height=31, height=height)
