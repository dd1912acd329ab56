"""The Queue page's tabs: the table with its decision form, the satellites, the events that need data, and a chart."""

import pandas as pd
import streamlit as st
from streamlit import column_config as column

from beacon_core.charts.evidence import probability_against_uncertainty
from beacon_core.events.governing import CLOSE_MISS_M
from beacon_core.formatting import escape, format_count
from beacon_core.model.order import describe_set_aside
from beacon_core.service.context import ONLY_A_PREVIEW
from beacon_core.service.event import event_detail
from beacon_core.service.queue import Queue
from beacon_core.triage.budget import budget_line, expected_high_risk
from beacon_core.triage.columns import DOWNLOAD_COLUMNS
from beacon_core.triage.decisions import PlanEffect, Status, describe_notes
from beacon_core.triage.flags import remedies
from beacon_core.triage.queue import event_labels
from beacon_core.triage.reasons import split_flags, why_above
from beacon_core.triage.satellites import by_satellite
from beacon_core.ui import access, widgets
from beacon_core.ui.decisions import decision_form, decision_problem, form_without_events, show_refusal
from beacon_core.ui.queue import grid
from beacon_core.ui.queue.head import QueueView

_PAGE_ROWS, _MAX_LINES, _MAX_NAMED = 200, 3, 8
# Only the plan recalls an event that nobody has decided on.
_RECALL_BADGES = {Status.REOPENED: ":red-badge[Reopened]", Status.UNDECIDED: ":red-badge[Red with plan]"}


def draw(
    queue: Queue, view: QueueView, table: pd.DataFrame, shown: pd.DataFrame, outcomes: pd.DataFrame | None
) -> None:
    """Draw only the open tab, since the chart is slow. `shown` are the rows of `table` that passed the filters."""
    titles = ["Table", "Satellites", "Needs data", "Chance against uncertainty"]
    table_tab, satellites_tab, data_tab, chart_tab = st.tabs(titles, key="view", on_change="rerun", bind="query-params")
    if chart_tab.open:
        with chart_tab:
            _chart_tab(queue, table)
    elif satellites_tab.open:
        with satellites_tab:
            _satellites_tab(queue, table, shown, view.satellites or queue.ranking(view.horizon, view.order).satellites)
    elif data_tab.open:
        with data_tab:
            _needs_data_tab(shown[shown["needs_data"]], queue)
    else:
        with table_tab:
            _table_tab(queue, view, shown, outcomes)


def _table_tab(queue: Queue, view: QueueView, shown: pd.DataFrame, outcomes: pd.DataFrame | None) -> None:
    is_listed = ~shown["needs_data"] | shown["recalled"]
    # Events that need data nearly always come last. A slice then drops them without copying the table.
    reviewable = shown[: is_listed.sum()] if is_listed.is_monotonic_decreasing else shown[is_listed]
    if reviewable.empty:
        st.warning("None of these events has a usable Pc, so their risk is not known. They are under Needs data.")
        return
    parts = st.container(gap="xsmall")
    reasons, rows, form = parts.container(), parts.container(), parts.container()
    with st.container(horizontal=True, vertical_alignment="center"):
        widgets.download(shown, "queue", columns=DOWNLOAD_COLUMNS)
        page = _one_page(_folded(reviewable, view))
    if page.empty:
        rows.info("Nothing is left to review. Every event with a Pc is set aside.")
        return
    with reasons:
        _recalled_lines(reviewable)
        shared, flags = split_flags(page)
        if shared:
            st.caption(escape(shared))
    with rows:
        line = budget_line(page) if page.index[0] == reviewable.index[0] or page["review"].any() else None
        selected = grid.draw(page.assign(own_flags=flags), line, queue, outcomes)
    with form:
        decision_problem(grid.describe_unticked(page))
        if len(selected):
            decision_form(queue, selected, view.horizon)
            _ticked_lines(selected)
            if len(selected) == 2:
                _why_above_lines(queue, selected, view.horizon, view.order)
        elif queue.context.is_preview:
            show_refusal(queue, ONLY_A_PREVIEW)
            st.caption(f"Tick two events to compare them. {grid.chance_help(queue)}")
        else:
            if st.session_state.get("selected") and access.may_change():
                form_without_events(queue.context)
            st.caption(f"Tick events to decide on them, or two to compare. {grid.chance_help(queue)}")


def _folded(events: pd.DataFrame, view: QueueView) -> pd.DataFrame:
    """Return the events that are not set aside, and count the rest in one line. A search or a toggle lists them too."""
    aside = int(events["set_aside"].sum())
    if not aside or view.search.strip():
        return events
    st.markdown(describe_set_aside(aside), width="content")
    return events if st.toggle("List them", key="set_aside", bind="query-params") else events[~events["set_aside"]]


def _one_page(table: pd.DataFrame) -> pd.DataFrame:
    """Return the chosen page of a long queue, with a picker. Drawing all its rows would make every control slow."""
    if len(table) <= _PAGE_ROWS:
        return table

    def label(first: int) -> str:
        return f"Rows {first + 1:,} to {min(first + _PAGE_ROWS, len(table)):,}"

    starts = range(0, len(table), _PAGE_ROWS)
    start = st.selectbox("Rows", starts, format_func=label, key="first_row", label_visibility="collapsed", width=260)
    return table.iloc[start : start + _PAGE_ROWS]


def _recalled_lines(table: pd.DataFrame) -> None:
    """Say why each recalled event is back. Reds come first, and only the others fold away."""
    if not table["recalled"].any():
        return
    events = table[table["recalled"]].sort_values("counts_as_red", ascending=False, kind="stable")
    lines = []
    for name, event in zip(event_labels(events), events[["status", "band", "reason"]].itertuples(), strict=True):
        badge = _RECALL_BADGES.get(event.status, ":orange-badge[Due again]")
        lines.append(f"{badge} {escape(name)}, {event.band}: {escape(event.reason)}.")
    shown = max(_MAX_LINES, int(events["counts_as_red"].sum()))
    st.markdown("  \n".join(lines[:shown]))
    if lines[shown:]:
        st.expander(f"{len(lines) - shown:,} more, not red").markdown("  \n".join(lines[shown:]))


def _ticked_lines(selected: pd.DataFrame) -> None:
    first = selected.head(_MAX_NAMED)
    lines = [
        escape(f"{name} ({'; '.join(filter(None, parts))})")
        for name, *parts in zip(event_labels(first), first["band"], first["flags"], describe_notes(first), strict=True)
    ]
    if len(selected) > len(first):
        lines.append(f"and {len(selected) - len(first):,} more")
    st.caption("  \n".join([f"Deciding on {format_count(len(selected), 'event')}:", *lines]))
    if len(selected) == 1:  # the grid's own button cannot be pressed by keyboard
        choice = {"open_event": selected["event_id"].iloc[0]}
        st.button("Open the ticked event", on_click=st.session_state.update, args=(choice,), type="tertiary")


def _why_above_lines(queue: Queue, two: pd.DataFrame, horizon: str, order: str) -> None:
    """Say why one of two events ranks above the other, with the inputs that differ most."""
    upper, lower = (event for _, event in two.sort_values("rank").iterrows())
    found = why_above(upper, lower, (event_detail(queue, upper, horizon), event_detail(queue, lower, horizon)), order)
    inputs = [
        f"- {name[:1].upper()}{name[1:]}: {escape(ours)} against {escape(theirs)}, odds \u00d7 {factor:.1f}"
        for name, ours, theirs, factor in found.inputs
    ]
    st.markdown("\n".join([f"**{escape(found.sentence)}**", *inputs]))


def _satellites_tab(queue: Queue, table: pd.DataFrame, shown: pd.DataFrame, names: list[str]) -> None:
    """List the satellites that have a `shown` event. Their totals are over all their events in `table`."""
    found = {*shown["satellite"], *shown["secondary"]}
    rows = by_satellite(table, [name for name in names if name in found], None if queue.all_past else queue.as_of)
    if rows.empty:
        st.info(
            "No open event names its satellite. Load messages with the objects, or a table with t_id or mission_id."
        )
        return

    def open_satellite() -> None:
        for row, _ in st.session_state["satellite grid"]["selection"]["cells"]:
            name, number = rows[["satellite", "number"]].iloc[row]
            if number:
                st.session_state["open_satellite"] = {"satellite": number}
            else:
                st.session_state.update(satellite=[name], view="Table", redraw_page=True)

    columns = {
        "satellite": "Satellite",
        "events": column.ProgressColumn("Open events", format="%d", max_value=int(rows["events"].max()), color="gray"),
        "reds": "Reds",
        "unknown": column.NumberColumn("Risk unknown", help="Events without a usable Pc. The sum leaves them out."),
        "summed_pc": widgets.pc_column("Total Pc"),
        "pc_with_plan": widgets.pc_column("With the plan"),
        "next_deadline": widgets.time_column("Next deadline"),
    }
    has_plans = (table["plan_effect"] != PlanEffect.NONE).any()
    widgets.grid(
        rows[[name for name in columns if has_plans or name != "pc_with_plan"]],
        columns,
        max_height=500,
        key="satellite grid",
        on_select=open_satellite,
        selection_mode="single-cell",
        alt="Open events by satellite, the worst first",
    )
    st.caption("Click a satellite to see its events and its plan.")
    widgets.download(rows, "satellites")


def _needs_data_tab(events: pd.DataFrame, queue: Queue) -> None:
    if events.empty:
        st.info("No event listed needs data.")
        return
    st.caption(
        "These have no usable Pc, so their risk is not known. They take no review slot, and the nearest miss comes "
        f"first. Any that passes within {CLOSE_MISS_M:,.0f} m is in the queue instead."
    )
    events = events.assign(remedy=remedies(events))
    shown = pd.DataFrame(
        {
            "Objects": event_labels(events),
            "miss": events["miss_distance"],
            "days": events["time_to_tca"],
            "Remedy": events["remedy"],
            "Why": events["flags"],
            "Status": events["status"],
            "Event": events["event_id"],
        }
    )
    if queue.as_of is not None and not queue.all_past:
        shown["days"] = ((events["tca"] - queue.now) / pd.Timedelta(days=1)).fillna(shown["days"])
    columns = {"miss": widgets.miss_column(), "days": column.NumberColumn("To TCA", format="%.1f d")}
    widgets.event_table(shown, events["event_id"], "events that need data", columns)
    widgets.download(events, "needs_data", columns=[*DOWNLOAD_COLUMNS, "remedy"])


def _chart_tab(queue: Queue, table: pd.DataFrame) -> None:
    """Draw a chart for each model, since their chances are of different things."""
    if table["probability"].isna().all():
        st.info("None of these events has a chance. Their flags say why.")
        return
    for model, is_own in queue.models.event_masks(table):
        own, chance_of = table[is_own], model.card.chance_of
        if (sums := expected_high_risk(own)) is not None:
            st.markdown(
                f"Of the {format_count(int((own['probability'].notna() & ~own['past']).sum()), 'open event')} with a "
                f"chance, the model expects {sums[0]:.1f} to end {model.target.positive} among those under review or "
                f"decided, and {sums[1]:.1f} among the rest. Events without a chance, reds included, are not counted."
            )
        if own["probability"].notna().any():
            widgets.chart(probability_against_uncertainty(own, chance_of), f"Uncertainty and the chance of {chance_of}")
    st.caption(
        "Uncertainty is how far the ensemble's members disagree. It is not a confidence interval, and it "
        "largely follows the chance itself. A chance holds if the event is tracked into its last day."
    )
