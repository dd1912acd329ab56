"""The Manoeuvre page's map on which a burn is picked, and the table of each event before and after."""

from collections.abc import Callable
from dataclasses import replace

import pandas as pd
import streamlit as st
from streamlit import column_config as column

from beacon_core.charts.manoeuvre import total_pc_by_burn
from beacon_core.encounter.burn import MAX_BURN_M_S
from beacon_core.formatting import escape, format_burn, format_pc, format_speed, format_time
from beacon_core.manoeuvres.limits import MAX_EPHEMERIS_NAME
from beacon_core.manoeuvres.plan import STEPS, Burn
from beacon_core.manoeuvres.search import TrialBurn
from beacon_core.manoeuvres.trade_space import TradeSpace
from beacon_core.reports.brief import MUST_BE_SCREENED
from beacon_core.schema import risk_from_pc
from beacon_core.service.queue import Queue
from beacon_core.triage.assessment import Advice
from beacon_core.triage.decisions import PlanEffect
from beacon_core.ui import widgets
from beacon_core.ui.manoeuvre.form import BurnForm, Change

Picked = Callable[[], TrialBurn | None]


def size_a_burn(queue: Queue, horizon: str, space: TradeSpace) -> tuple[TradeSpace, Picked, TradeSpace]:
    """Draw the map, the picked burn and its form. It is open from the start only if a red needs a burn.

    Return the trade space with the burn that the analyst chose to replace, a way to ask which burn is picked, and the
    satellite as it would be with that burn.
    """
    if not space.limits.can_manoeuvre:
        st.caption("The satellite cannot manoeuvre, so no burn is offered.")
        return space, lambda: None, space
    is_needed = space.verdict.advice is Advice.CHANGE_PLAN if space.verdict else len(space.reds) > 0
    key = f"{space.satellite} {hash(space.burns)}"
    with st.container():
        is_open = st.toggle("**Size a new burn**", is_needed, key=f"size {key} {is_needed}")
    if not is_open:
        return space, lambda: None, space
    if space.own_burns_ahead:
        choices = [*space.own_burns_ahead, None]
        space = replace(space, replaced=st.selectbox("In place of", choices, 0, _describe_replaced, f"replace {key}"))
    if space.verdict is not None:
        st.markdown(escape(space.describe_suggestion()))

    picks = st.session_state.setdefault("picked_burns", {})

    def picked() -> TrialBurn | None:
        return picks.get(space.satellite) or space.suggested

    _map_and_fields(space, picked(), picks)
    with st.container():
        outcome = _picked_burn(queue, horizon, space, picked())
    st.caption(
        f"**{MUST_BE_SCREENED}** The satellite needs {space.limits.lead_hours:g} h from a decision to a burn, and its "
        f"least burn is {format_speed(space.limits.least_m_s)}. The safe Pc is {format_pc(space.safe_pc)}."
    )
    return space, picked, outcome


def before_and_after(space: TradeSpace, *, is_proposal: bool) -> None:
    """List each event's Pc and miss as its messages give them and with the plan, the worst first."""
    events, after = space.events, "with this burn" if is_proposal else "with the plan"
    st.subheader(f"Each event, before and {after}" if space.plan else "Its events", anchor=False)
    events = events.iloc[(-events[["pc", "pc_with_plan"]].max(axis=1).fillna(0).to_numpy()).argsort(kind="stable")]
    is_known = events["plan_effect"] != PlanEffect.UNKNOWN
    bands = space.settings.band(risk_from_pc(events["pc_with_plan"].to_numpy()), events["red_risk"].to_numpy())
    rows = pd.DataFrame(
        {
            "objects": space.other_objects()[events.index],
            "tca": events["tca"],
            "band": pd.Series(widgets.band_cells(events), events.index),
            "pc": events["pc"],
            "band_after": pd.Series([[band] for band in bands], events.index),
            "pc_after": events["pc_with_plan"],
            "miss_distance": events["miss_distance"],
            "miss_after": events["miss_with_plan"].where(is_known),
            "status": events["status"],
            "why": events["why_not_applied"],
        }
    )
    if not space.plan:
        rows = rows.drop(columns=["band_after", "pc_after", "miss_after", "why"])
    columns = {
        "objects": "Other object",
        "tca": widgets.time_column("TCA"),
        "band": widgets.band_column(cells=rows["band"]),
        "pc": widgets.pc_column(),
        "band_after": widgets.band_column("After"),
        "pc_after": widgets.pc_column("Pc after"),
        "miss_distance": widgets.miss_column(),
        "miss_after": widgets.miss_column("After, m"),
        "status": "Status",
        "why": column.TextColumn("Why the effect is not known"),
    }
    widgets.event_table(rows, events["event_id"], "events of the satellite", columns, max_height=255)
    file = ["event_id", "tca", "band", "pc", "pc_with_plan", "miss_distance", "miss_with_plan", "why_not_applied"]
    widgets.download(events, "events_with_plan", columns=file)


def _describe_replaced(burn: Burn | None) -> str:
    return "Nothing: add it to the plan" if burn is None else str(burn)


def _map_and_fields(space: TradeSpace, chosen: TrialBurn | None, picks: dict[str, TrialBurn]) -> None:
    """Draw the map, and the picked burn's time and size. Until the analyst picks one, they follow the suggestion."""
    state, grid, most = st.session_state, space.grid(), 100 * MAX_BURN_M_S

    def clicked(hours: float, cm_s: float) -> None:
        at = (space.first_tca - pd.Timedelta(hours=hours)).round("min")
        picks[space.satellite] = TrialBurn(at, round(cm_s / 100, 8))

    def typed() -> None:
        if state["burn_time"] is not None:
            at = pd.Timestamp(state["burn_time"], tz="UTC")
            picks[space.satellite] = TrialBurn(at, round((state["burn_cm_s"] or 0) / 100, 8))

    def forget() -> None:
        picks.pop(space.satellite, None)

    left, right = st.columns([5, 2], gap="medium")
    with left:
        if len(grid):
            settings = space.settings.for_event(space.events.iloc[0])
            figure = total_pc_by_burn(grid, space.first_tca, space.suggestion.by_time, chosen, settings)
            widgets.chart(figure, "The total Pc against the burn's size and time", clicked)
        else:
            st.info(
                "There is no map, since no event has the geometry and the time left for a burn. You can still type one."
            )
    with right:
        state["burn_time"] = chosen and chosen.at.tz_localize(None).to_pydatetime()
        state["burn_cm_s"] = round(100 * chosen.dv_m_s, 6) if chosen else 0.0
        widgets.time_field("Burn at (UTC)", "burn_time", step=60, on_change=typed)
        about = "Along the track. Forward is positive."
        st.number_input("Size, cm/s", -most, most, step=0.1, format="%g", key="burn_cm_s", help=about, on_change=typed)
        if space.satellite in picks:
            st.button("Undo my pick", on_click=forget, type="tertiary")
        else:
            st.caption("Click the map, or type a time and a size.")
        if len(grid):
            widgets.download(grid.dropna(), "burns", "Download the map")


def _picked_burn(queue: Queue, horizon: str, space: TradeSpace, burn: TrialBurn | None) -> TradeSpace:
    """Draw the verdict that a burn would get, and the form that records it. Return the satellite with that burn."""
    if burn is None or burn.dv_m_s == 0:
        return space
    later = space.events[space.events["tca"] > burn.at]
    if later.empty:
        st.warning(f"It cannot be flown: {space.why_not_flyable(burn)}.")
        return space
    result, key = st.empty(), f"{space.satellite} {hash(space.burns)}"
    labels = dict(zip(later["event_id"], space.other_objects()[later.index], strict=True))
    usual = later["event_id"][later["counts_as_red"] | (later["burn_stage"] != "")].tolist() or list(labels)[:1]
    with st.container(horizontal=True):
        meant = st.multiselect("Meant for", list(labels), usual, labels.__getitem__, f"meant {key} {usual}")
        stage = st.selectbox("The burn is", STEPS, key=f"stage {key}", width=130)
        name = st.text_input("Its ephemeris, if named", key=f"ephemeris {key}", max_chars=MAX_EPHEMERIS_NAME, width=220)
    *dropped, new = space.as_burns(burn, set(meant or usual))
    new = space.with_ephemeris(new, name) if name.strip() else new
    changed = (*dropped, new.at_stage(stage, space.now))
    outcome = space.after(*changed)

    problem = space.why_not_flyable(burn) if changed[-1].is_ahead else ""
    timing = f"It cannot be flown: {problem}." if problem else f"Decide by {format_time(space.decide_by(burn.at))}."
    text = f"**With {format_burn(burn.dv_m_s)} at {format_time(burn.at)}: {escape(outcome.verdict)}**  \n"
    text += f"{timing if changed[-1].is_ahead else ''} {outcome.describe_total()}"
    (result.error if problem or len(outcome.reds) else result.markdown)(text)

    fields = ("burn_time", "burn_cm_s", f"meant {key} {usual}", f"stage {key}", f"ephemeris {key}")
    label = "Record in its place" if dropped else "Record the burn"
    BurnForm(queue, horizon, space, "new", fields).row({label: Change(changed, meant or usual)})
    return outcome
