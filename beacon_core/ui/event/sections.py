"""The Event page below its decision form: the history and the encounter plane, and then the sections of its tabs."""

import numpy as np
import pandas as pd
import streamlit as st
from streamlit import column_config as column

from beacon_core.charts import event as charts
from beacon_core.formatting import escape, format_chance, format_pc, format_time
from beacon_core.schema import ARRIVAL_COLUMNS, AXIS_NAMES, RTN, numbers, risk_from_pc, texts
from beacon_core.service.queue import Queue
from beacon_core.triage.assessment import Assessment, contacts_of, object_table
from beacon_core.triage.columns import DECISION_COLUMNS, DOWNLOAD_COLUMNS
from beacon_core.triage.event_detail import Ending, forecast_sentence
from beacon_core.triage.flags import ABOUT_THE_MODEL, FLAG_TEXTS, Flag
from beacon_core.triage.satellites import describe_passes
from beacon_core.ui import widgets
from beacon_core.ui.event.head import describe_age, describe_governing_message
from beacon_core.ui.widgets import chance_column, pc_column

_REASONS_SHOWN = 8


def passes_section(assessment: Assessment) -> None:
    """List the other passes of the same two objects, with their summed Pc."""
    event = assessment.event
    if event["passes"] == 1:
        return
    table = assessment.all_events
    passes = table[table["first_pass"] == event["first_pass"]].sort_values("tca")
    st.subheader("Repeated passes", anchor=False)
    description = describe_passes(event["passes"], event["passes_pc"], leads_passes=False)
    st.markdown(f"This is {description}. That sum is an upper bound, since the passes share their errors.")
    shown = passes[["tca", "band", "pc", "miss_distance", "status", "event_id"]].assign(band=widgets.band_cells(passes))
    columns = {"tca": widgets.time_column("TCA"), "band": widgets.band_column(), "pc": pc_column()}
    columns |= {"miss_distance": widgets.miss_column(), "status": "Status", "event_id": "Event"}
    widgets.event_table(shown, passes["event_id"], "passes", columns)
    widgets.download(passes, "passes", columns=DOWNLOAD_COLUMNS)


def series_table(assessment: Assessment) -> None:
    """List the event's series and candidate burns, if it has several."""
    rows = assessment.detail.by_series
    if len(rows) == 1:
        return
    shown = (
        rows[["series", "role"]]
        .rename(columns=str.capitalize)
        .assign(
            Band=[[band] for band in assessment.settings.band(risk_from_pc(rows["pc"].to_numpy()))],
            Pc=rows["pc"],
            miss=rows["miss_distance"],
            Written=[describe_age(assessment, days) for days in rows["time_to_tca"]],
        )
    )
    columns = {"Band": widgets.band_column(), "Pc": pc_column(), "miss": widgets.miss_column()}
    widgets.table(shown, "series", columns, file=rows, compact=True)


def objects_section(assessment: Assessment) -> None:
    governing = assessment.detail.governing
    table = object_table(assessment.detail.messages, governing)
    if table.empty:
        st.caption("Its messages say nothing of the two objects.")
        return
    st.table(table.drop(index="Contact", errors="ignore").map(escape), border="horizontal")
    for side, role in (("t", "primary"), ("c", "secondary")):
        if contacts := contacts_of(assessment.detail.messages, side):
            widgets.contact(f"The {role}'s contact: {contacts}")
    radius, source = numbers(governing, "radius")[0], texts(governing, "radius_source").iloc[0]
    caption = f"{describe_governing_message(assessment)}."
    if not np.isnan(radius):
        caption += escape(f" The hard-body radius is {radius:.3g} m" + (f": {source}." if source else "."))
    st.caption(caption)
    widgets.download(table.reset_index(names="Item"), "objects")


def geometry_section(assessment: Assessment) -> None:
    """Draw the miss and the relative speed, and those charts of the geometry that the messages allow."""
    detail, series = assessment.detail, assessment.detail.series()
    names = {"Miss distance": "miss_distance"}
    names |= {AXIS_NAMES[axis].capitalize(): f"relative_position_{axis}" for axis in RTN}
    figures = {label: (numbers(detail.governing, name)[0], "m") for label, name in names.items()}
    figures["Relative speed"] = numbers(detail.governing, "relative_speed")[0], "m/s"
    figures = {label: figure for label, figure in figures.items() if not np.isnan(figure[0])}
    if not figures:
        st.caption("Its messages give no miss distance.")
        return

    with st.container(horizontal=True, gap="large"):
        for label, (value, unit) in figures.items():
            st.metric(label, f"{value:,.{0 if abs(value) >= 10 else 2}f} {unit}", width="content")
    st.caption(f"{describe_governing_message(assessment)}. It is the secondary's place as seen from the primary.")

    panels = {}
    if detail.series_has("computed_pc"):
        panels["2D Pc against covariance scale"] = charts.pc_against_scale(series)
    if detail.has("miss_distance") and len(detail.messages) > 1:
        panels["Miss distance, message by message"] = charts.miss_history(detail.flown())
    if detail.series_has("c_sigma_t") and len(series) > 1:
        panels["Position sigmas"] = charts.sigma_history(series)

    cells = [cell for _ in range(0, len(panels), 2) for cell in st.columns(2)]
    for place, (title, figure) in enumerate(panels.items()):
        with cells[place]:
            st.markdown(f"**{title}**")
            widgets.chart(figure, title)


def as_received(queue: Queue, assessment: Assessment) -> None:
    """Offer the governing message's original text. It is looked up only once opened, as that may read files again."""
    if pd.isna(assessment.event["created"]) and pd.isna(assessment.event["stored_as"]):
        return
    box = st.expander("The governing message, as received", key="received", on_change="rerun")
    if not box.open:
        return
    with box, st.spinner("Finding it"):
        original = queue.source.original(assessment.detail.governing)
    if original is None:
        box.caption("It is a row of a table, or its file has changed since it was read.")
    elif original.file is None:
        box.caption("An earlier release stored it without its text. Import its file again to complete it.")
    else:
        place = f"{'Message' if original.text else 'Row'} {original.position} of {escape(original.file)}."
        if original.arrived is not None:
            place += f" It arrived at {format_time(original.arrived)}, in import {original.import_number}."
        box.caption(place)
        if original.text:
            box.code(original.text, language=None, height=360)


def message_table(messages: pd.DataFrame) -> None:
    columns = {
        "created": widgets.time_column("Created"),
        "time_to_tca": column.NumberColumn("Days to TCA", format="%.2f"),
        "pc": pc_column("Pc"),
        "stated_pc": pc_column("Stated Pc"),
        "computed_pc": pc_column("BEACON's 2D Pc"),
        "pc_3d": pc_column("3D Pc"),
        "probability": chance_column("Chance"),
        "miss_distance": column.NumberColumn("Miss, m", format="%.0f"),
        "relative_speed": column.NumberColumn("Speed, m/s", format="%.0f"),
        "c_sigma_t": column.NumberColumn("Secondary's along-track sigma, m", format="%.0f"),
        **{name: column.TextColumn(name.replace("_", " ").capitalize()) for name in ("series", "message_id", "faults")},
    }
    shown = messages.reindex(columns=list(columns))
    shown = shown.replace("", None).dropna(axis=1, how="all").sort_values("time_to_tca")
    file = messages.drop(columns=list(ARRIVAL_COLUMNS), errors="ignore").dropna(axis=1, how="all")
    widgets.table(shown, "messages", columns, file=file)


def decision_history(queue: Queue, event_id: str) -> None:
    decisions = queue.decisions[queue.decisions["event_id"] == event_id]
    remarks = queue.remarks[queue.remarks["event_id"] == event_id]
    remarks = remarks.rename(columns={"at": "decided_at", "kind": "status"})
    entries = pd.concat([decisions, remarks]).sort_values("decided_at", kind="stable")
    if entries.empty:
        st.caption("Nothing has been decided or noted.")
    else:
        columns = {
            "decided_at": widgets.time_column("When"),
            "status": column.TextColumn("What"),
            **{name: column.TextColumn(name.capitalize()) for name in ("name", "note", "band")},
            "pc": pc_column("Pc then"),
            "stage": column.TextColumn("Burn"),
            "burn_at": widgets.time_column("Burn at"),
            "dv_m_s": column.NumberColumn("Size, m/s", format="plain"),
            "message_id": column.TextColumn("Message"),
            "model": column.TextColumn("Model"),
        }
        shown = entries[list(columns)][::-1].dropna(axis=1, how="all")
        widgets.table(shown, "decisions", columns, file=entries[DECISION_COLUMNS])


def outcome(ending: pd.Series) -> None:
    """Offer to reveal how the event ended, if that is known."""
    if ending["ended"] != Ending.UNRESOLVED and st.toggle("Reveal how this event ended", key=f"reveal {ending.name}"):
        final = f", with a final Pc of {format_pc(ending['final_pc'])}" if pd.notna(ending["final_pc"]) else ""
        st.markdown(f"It ended **{ending['ended']}**{final}.")


def history_and_plane(assessment: Assessment) -> None:
    """Draw the Pc so far, beside the encounter plane if the messages give one."""
    detail, settings = assessment.detail, assessment.settings
    has_plane = detail.series_has("plane_sigma_major")
    left, right = st.columns(2, gap="medium") if has_plane else (st.container(), st.container())
    if detail.has("pc"):
        with left.container(gap=None):
            st.subheader("Pc, message by message", anchor=False)
            history = charts.pc_history(
                detail.flown(), settings.red_pc, settings.yellow_pc, assessment.situation.deadline_days
            )
            widgets.chart(history, "Pc history")
    if has_plane:
        with right.container(gap=None):
            with st.container(horizontal=True, vertical_alignment="center"):
                st.subheader("Encounter plane", anchor=False)
                true_scale = st.toggle("True scale", key="true_scale", bind="query-params")
            widgets.chart(charts.encounter_plane(detail.series(), true_scale=true_scale), "Encounter plane")


def forecast_section(assessment: Assessment) -> None:
    """Draw how the event is likely to end, and the features that move the model's chance most."""
    endings, reasons, event = assessment.detail.endings, assessment.detail.reasons, assessment.event
    if assessment.why_no_forecast or endings.empty:
        st.caption(f"The model gives no chance ({assessment.why_no_forecast or 'it has no usable Pc'}).")
        return
    target, red_risk = assessment.model.target, assessment.settings.red_risk
    st.markdown(f"**{forecast_sentence(endings, target, red_risk)}**")
    widgets.chart(charts.outcome_chances(endings, target, red_risk), "The chance of each ending")
    notes = [FLAG_TEXTS[flag].meaning for flag in Flag(int(event["flag_bits"])) & ABOUT_THE_MODEL]
    st.caption(
        f"At a base rate of {event['base_rate']:.2%}, and if it is tracked on into its last day. "
        f"The lines span the middle 80% of the model's members. {' '.join(notes)}"
    )
    if len(reasons):
        st.subheader(f"Why this chance of {assessment.model.card.chance_of}", anchor=False)
        typical = format_chance(event["probability"] - reasons["points"].sum())
        st.caption(
            f"The model starts from {typical}, and its inputs bring that to {format_chance(event['probability'])}."
        )
        widgets.chart(charts.chance_shares(reasons[:_REASONS_SHOWN]), "The largest contributions to the chance")
