"""The event page's facts: its series, objects, geometry, messages and decisions."""

import numpy as np
import pandas as pd
import streamlit as st
from streamlit import column_config as column

from beacon_core.charts import event as charts
from beacon_core.desk.board import Board
from beacon_core.desk.event_file import EventFile
from beacon_core.schema import ARRIVAL_COLUMNS, AXIS_WORDS, RTN, numbers, risk_from_pc, texts
from beacon_core.triage.advice import contacts_of
from beacon_core.triage.columns import DECISION_COLUMNS, DOWNLOAD_COLUMNS
from beacon_core.triage.event_detail import Ending, SeriesRole
from beacon_core.triage.object_table import object_table
from beacon_core.triage.satellites import passes_words
from beacon_core.ui import widgets
from beacon_core.ui.grid import chance_column, pc_column
from beacon_core.ui.triage.event_head import source_words, standing_words
from beacon_core.words import pc_words, plain, time_words


def passes_section(file: EventFile) -> None:
    event = file.event
    if event["passes"] == 1:
        return
    queue = file.board.queue(file.horizon, with_past=True)
    passes = queue[queue["first_pass"] == event["first_pass"]].sort_values("tca")
    st.subheader("Repeated passes", anchor=False)
    words = passes_words(event["passes"], event["passes_pc"], leads_passes=False)
    st.markdown(f"This is {words}. That sum is an upper bound, since the passes share their errors.")
    shown = passes[["tca", "band", "pc", "miss_distance", "status", "event_id"]].assign(band=widgets.band_cells(passes))
    columns = {"tca": widgets.time_column("TCA"), "band": widgets.band_column(), "pc": pc_column()}
    columns |= {"miss_distance": widgets.miss_column(), "status": "Status", "event_id": "Event"}
    widgets.event_table(shown, passes["event_id"], "passes", columns)
    widgets.download(passes, "passes", columns=DOWNLOAD_COLUMNS)


def series_table(file: EventFile) -> None:
    rows = file.detail.by_series[file.detail.by_series["role"] != SeriesRole.CANDIDATE]
    if len(rows) > 1:
        st.subheader("Series", anchor=False)
        series_rows(file, rows, "series")


def series_rows(file: EventFile, rows: pd.DataFrame, name: str) -> None:
    shown = rows.reindex(columns=["series", "role"]).dropna(axis=1).rename(columns=str.capitalize)
    shown = shown.assign(
        Band=[[band] for band in file.settings.band(risk_from_pc(rows["pc"].to_numpy()))],
        Pc=rows["pc"],
        miss=rows["miss_distance"],
        Written=[source_words(file, days) for days in rows["time_to_tca"]],
    )
    columns = {"Band": widgets.band_column(), "Pc": pc_column(), "miss": widgets.miss_column()}
    widgets.table(shown, name, file=rows, column_config=columns, row_height=31)


def objects_section(file: EventFile) -> None:
    standing = file.detail.standing
    table = object_table(file.detail.messages, standing)
    if table.empty:
        return
    st.subheader("The two objects", anchor=False)
    st.table(table.drop(index="Contact", errors="ignore").map(plain), border="horizontal")
    for side, role in (("t", "primary"), ("c", "secondary")):
        if contacts := contacts_of(file.detail.messages, side):
            widgets.contact(f"The {role}'s contact: {contacts}")
    radius, source = numbers(standing, "radius")[0], texts(standing, "radius_source").iloc[0]
    combined = (
        "" if np.isnan(radius) else f" The hard-body radius is {radius:.3g} m" + (f": {source}." if source else ".")
    )
    st.caption(f"{standing_words(file)}.{plain(combined)}")
    widgets.download(table.reset_index(names="Item"), "objects")


def geometry_section(file: EventFile) -> None:
    detail, series = file.detail, file.detail.series()
    names = {
        "Miss distance": "miss_distance",
        **{AXIS_WORDS[axis].capitalize(): f"relative_position_{axis}" for axis in RTN},
    }
    figures = {words: (numbers(detail.standing, name)[0], "m") for words, name in names.items()}
    figures["Relative speed"] = numbers(detail.standing, "relative_speed")[0], "m/s"
    figures = {words: figure for words, figure in figures.items() if not np.isnan(figure[0])}
    if not figures:
        return

    st.subheader("The miss", anchor=False)
    with st.container(horizontal=True, gap="large"):
        for words, (value, unit) in figures.items():
            st.metric(words, f"{value:,.{0 if abs(value) >= 10 else 2}f} {unit}", width="content")
    st.caption(f"{standing_words(file)}. It is the secondary's place as seen from the primary.")

    panels = {}
    if detail.series_has("plane_sigma_major"):
        panels["Encounter plane"] = charts.encounter_plane(series, true_scale=widgets.early_switch("true_scale"))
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
            if place == 0 and detail.series_has("plane_sigma_major"):
                st.toggle("True scale", key="true_scale", bind="query-params")


def as_received(file: EventFile) -> None:
    """Files are read again for it, so that waits until it is asked for."""
    if pd.isna(file.event["created"]) and pd.isna(file.event["stored_as"]):
        return
    box = st.expander("The message that stands, as received", key="received", on_change="rerun")
    if not box.open:
        return
    with box, st.spinner("Finding it"):
        original = file.board.desk.original(file.board.data, file.detail.standing)
    if original is None:
        box.caption("It is a row of a table, or its file has changed since it was read.")
    elif original.file is None:
        box.caption("An earlier release stored it without its text. Import its file again to complete it.")
    else:
        place = f"{'Message' if original.text else 'Row'} {original.position} of {plain(original.file)}."
        if original.arrived is not None:
            place += f" It arrived at {time_words(original.arrived)}, in import {original.import_number}."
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
    widgets.table(shown, "messages", file=file, column_config=columns)


def decision_history(board: Board, event_id: str) -> None:
    decisions = board.decisions[board.decisions["event_id"] == event_id]
    remarks = board.remarks[board.remarks["event_id"] == event_id].rename(
        columns={"at": "decided_at", "kind": "status"}
    )
    entries = pd.concat([decisions, remarks]).sort_values("decided_at", kind="stable")
    if len(entries):
        st.subheader("Decisions and notes", anchor=False)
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
        widgets.table(shown, "decisions", file=entries[DECISION_COLUMNS], column_config=columns)


def outcome(ending: pd.Series) -> None:
    if ending["ended"] != Ending.UNRESOLVED and st.toggle("Reveal how this event ended", key=f"reveal {ending.name}"):
        final = ending["final_pc"]
        st.markdown(
            f"It ended **{ending['ended']}**" + (f", with a final Pc of {pc_words(final)}." if pd.notna(final) else ".")
        )
