"""The Queue page's tabs: the lists of events with their decision bar, the satellites, and a chart."""

import pandas as pd
import streamlit as st
from streamlit import column_config as column

from beacon_core.charts.evidence import probability_against_uncertainty
from beacon_core.events.governing import CLOSE_MISS_M
from beacon_core.formatting import escape, format_count, format_points
from beacon_core.model.order import describe_set_aside
from beacon_core.service.event import assess, event_detail
from beacon_core.service.next_due import describe_next_due
from beacon_core.service.queue import Queue
from beacon_core.triage.budget import View, expected_high_risk, views
from beacon_core.triage.columns import DOWNLOAD_COLUMNS
from beacon_core.triage.decisions import PlanEffect
from beacon_core.triage.flags import remedies
from beacon_core.triage.queue import event_labels
from beacon_core.triage.reasons import why_above
from beacon_core.triage.satellites import by_satellite
from beacon_core.ui import widgets
from beacon_core.ui.decisions import decision_form, decision_problem
from beacon_core.ui.navigation import keep_in_url
from beacon_core.ui.queue import grid
from beacon_core.ui.queue.head import QueueView

_PAGE_ROWS, _MAX_NAMED = 200, 4
_SATELLITES, _CHART = "Satellites", "Chance against uncertainty"


def draw(
    queue: Queue, view: QueueView, table: pd.DataFrame, shown: pd.DataFrame, outcomes: pd.DataFrame | None, width: int
) -> None:
    """Draw only the open tab. `shown` are the rows of `table` that passed the filters."""
    listed_in = views(shown)
    counts = listed_in.value_counts()
    always = (View.TO_DO, View.DECIDED, View.SET_ASIDE)
    lists = [each for each in View if each in always or (each in counts and each is not View.BEYOND_BUDGET)]
    labels = {str(each): f"{each} ({counts.get(each, 0):,})" for each in lists}
    tab = _choose_tab(labels | {_SATELLITES: _SATELLITES, _CHART: _CHART})
    if tab == _CHART:
        _chart_tab(queue, table)
    elif tab == _SATELLITES:
        _satellites_tab(queue, table, shown, view.satellites or queue.ranking(view.horizon, view.order).satellites)
    elif tab == View.NEEDS_DATA:
        _needs_data_tab(shown[listed_in == tab], queue)
    else:
        parts = st.container(gap="xsmall")
        rows, below = parts.container(gap="xsmall"), parts.container(horizontal=True, vertical_alignment="center")
        with below:
            events = _listed(queue, view, shown, listed_in, View(tab))
            page = _one_page(events)
            widgets.download(shown, "queue", columns=DOWNLOAD_COLUMNS)
        with rows:
            if tab not in counts:
                st.info(_why_empty(queue, table, shown, View(tab)))
            selected = grid.draw(page, queue, outcomes, width) if len(page) else page
        st.caption(grid.chance_help(queue))
        with st.bottom, st.container(gap="xsmall"):
            _decision_bar(queue, view, table, selected)


def _choose_tab(labels: dict[str, str]) -> str:
    """Draw the tabs, and return the name of the open one. `labels` are by name, and the name is kept in the URL.

    A label changes with its count, and Streamlit then makes new tabs. So nothing is drawn inside them.
    """
    names, key = {label: name for name, label in labels.items()}, f"tabs {list(labels.values())}"

    def remember() -> None:
        name = names[st.session_state[key]]
        keep_in_url("view", None if name == View.TO_DO else name)

    chosen = linked if (linked := st.query_params.get("view", "")) in labels else View.TO_DO.value
    st.session_state[key] = labels[chosen]
    st.container(key="queue_tabs").tabs(list(names), key=key, on_change=remember)
    return chosen


def _listed(queue: Queue, view: QueueView, shown: pd.DataFrame, listed_in: pd.Series, tab: View) -> pd.DataFrame:
    """Return a tab's events, and draw the line that goes below them. To do may go on beyond the budget."""
    events, beyond = shown[listed_in == tab], shown[listed_in == View.BEYOND_BUDGET]
    if tab is View.SET_ASIDE and len(events):
        st.markdown(describe_set_aside(len(events)), width="content")
    if tab is not View.TO_DO or beyond.empty:
        return events
    st.markdown(f"**Beyond the budget: {format_count(len(beyond), 'more event')}.**", width="content")
    is_wanted = view.search.strip() or st.toggle(
        "List them", queue.context.is_preview, key="beyond", bind="query-params"
    )
    return pd.concat([events, beyond]) if is_wanted else events


def _why_empty(queue: Queue, table: pd.DataFrame, shown: pd.DataFrame, tab: View) -> str:
    """Say why a tab lists nothing. If all is done, say what is due next."""
    if shown.empty:
        return "No event matches. Clear the search or the filters."
    if (views(table) == tab).any():
        return f"No event under {tab} matches. Look in the other tabs, or clear the search and the filters."
    if tab is not View.TO_DO:
        return "No open event has been decided." if tab is View.DECIDED else "No event is low enough to be set aside."
    return escape(describe_next_due(queue, table))


def _decision_bar(queue: Queue, view: QueueView, table: pd.DataFrame, selected: pd.DataFrame) -> None:
    """Draw what the ticked events are, and the form that decides on them. It stays at the foot of the window."""
    decision_problem(grid.describe_unticked(table))
    with st.container(gap=None):
        if len(selected) == 1:
            _ticked_event(queue, selected, view.horizon)
        elif len(selected):
            names = ", ".join(event_labels(selected)[:_MAX_NAMED])
            more = f" and {len(selected) - _MAX_NAMED:,} more" if len(selected) > _MAX_NAMED else ""
            reds = int(selected["counts_as_red"].sum())
            st.markdown(f"**Deciding on {len(selected):,} events, {reds:,} of them red:** {escape(names)}{more}.")
        else:
            st.caption("Tick events to decide on them, or two to compare.")
        if len(selected) == 2:
            _why_above_lines(queue, selected, view.horizon, view.order)
    decision_form(queue, selected, view.horizon)


def _ticked_event(queue: Queue, row: pd.DataFrame, horizon: str) -> None:
    sentence = assess(queue, row.iloc[0], horizon).situation.sentence()
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        st.markdown(f"**{escape(event_labels(row).iloc[0])}.** {escape(sentence)}")
        choice = {"open_event": row["event_id"].iloc[0]}  # the grid's own button cannot be pressed by keyboard
        st.button(":primary[Open the event]", on_click=st.session_state.update, args=(choice,), type="tertiary")
    if notes := grid.describe_rows(row)[0]:
        st.caption(escape(notes))


def _one_page(table: pd.DataFrame) -> pd.DataFrame:
    """Return the chosen page of a long queue, with a picker. Drawing all its rows would make every control slow."""
    if len(table) <= _PAGE_ROWS:
        return table

    def label(first: int) -> str:
        return f"Rows {first + 1:,} to {min(first + _PAGE_ROWS, len(table)):,}"

    starts = range(0, len(table), _PAGE_ROWS)
    start = st.selectbox("Rows", starts, format_func=label, key="first_row", label_visibility="collapsed", width=260)
    return table.iloc[start : start + _PAGE_ROWS]


def _why_above_lines(queue: Queue, two: pd.DataFrame, horizon: str, order: str) -> None:
    """Say why one of two events ranks above the other, with the inputs that differ most."""
    upper, lower = (event for _, event in two.sort_values("rank").iterrows())
    found = why_above(upper, lower, (event_detail(queue, upper, horizon), event_detail(queue, lower, horizon)), order)
    inputs = [
        f"- {name[:1].upper()}{name[1:]}: {escape(ours)} against {escape(theirs)}, {format_points(points)}"
        for name, ours, theirs, points in found.inputs
    ]
    st.caption("\n".join([escape(found.sentence), *inputs]))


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
                st.session_state.update(satellite=[name], redraw_page=True)
                keep_in_url("view", None)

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
