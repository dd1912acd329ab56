"""The parts of the event page that are not charts."""

import numpy as np
import pandas as pd
import streamlit as st
from streamlit import column_config as column

from beacon_core.charts.event import member_spread
from beacon_core.desk.board import Board
from beacon_core.desk.datasets import DataKind
from beacon_core.model.snapshots import horizon_phrase
from beacon_core.schema import ARRIVAL_COLUMNS
from beacon_core.triage.columns import DECISION_COLUMNS
from beacon_core.triage.decisions import Status
from beacon_core.triage.event_detail import Ending, EventDetail
from beacon_core.triage.flags import in_sentences, withheld_words
from beacon_core.triage.queue import objects
from beacon_core.ui import widgets
from beacon_core.ui.navigation import keep_in_url
from beacon_core.ui.session import clocked_desk, horizon_choice, session_board, source_line
from beacon_core.ui.sources import current_kind
from beacon_core.ui.text import plain
from beacon_core.ui.triage.deciding import begin_afresh
from beacon_core.words import chance_words, duration_words, pc_words


def choose_event() -> tuple[Board, str, pd.DataFrame]:
    """Draw the page's head, and return the event's row of the queue. Without a choice it is the first that has a Pc."""
    wanted = st.query_params.get("event") or st.session_state.get("event")
    desk = clocked_desk()
    stored = desk.find_event(wanted) if wanted and current_kind(desk) is DataKind.WORKSPACE else None
    wanted = stored.event_id if stored else wanted  # it may have been named by an alias
    board = session_board(desk, open_at=stored.ends if stored else None)
    head = st.container(horizontal=True, vertical_alignment="bottom")
    title, picker = head.container(), head.container(width=330)
    with head:
        horizon = horizon_choice(board)
    queue = board.queue(horizon, with_past=True)
    ahead = queue[~queue["past"]]
    if wanted and not (queue["event_id"] == wanted).any():
        title.title("Event", anchor=False)
        st.info(
            f"Event {plain(wanted)} has no message in {plain(board.data.words)} at this time and horizon. "
            "Choose another, or move the clock."
        )
    options = pd.concat([ahead, queue[queue["event_id"] == wanted]]).drop_duplicates("event_id")
    labels = dict(zip(options["event_id"], (options["event_id"] + "  " + objects(options)).str.strip(), strict=True))
    if not labels:
        st.info("No event is open at this time. Move the clock, or load newer messages on the Data page.")
        st.stop()
    shown = wanted or options.sort_values("usable", ascending=False, kind="stable")["event_id"].iloc[0]
    st.session_state["event"] = shown
    keep_in_url("event", shown)
    begin_afresh(f"event {shown}")
    st.session_state["event_picker"] = shown if shown in labels else None
    picker.selectbox("Event", list(labels), None, labels.__getitem__, key="event_picker", on_change=_picked)
    if shown not in labels:
        st.stop()
    row = queue[queue["event_id"] == shown]
    title.title(plain(objects(row).iloc[0] or f"Event {shown}"), anchor=False)
    source_line(board)
    widgets.warnings(board.warnings(horizon))
    if horizon != "latest" and board.data.finished:
        st.caption(f"As it stood {horizon_phrase(horizon)}. Later messages are hidden.")
    return board, horizon, row


def _picked() -> None:
    st.session_state["event"] = st.session_state["event_picker"]
    keep_in_url("event", st.session_state["event"])


def verdict(board: Board, event: pd.Series, detail: EventDetail) -> None:
    when, pc, chance, spread = st.columns(4, border=True)
    if pd.isna(event["tca"]):
        when.metric("Time to TCA", f"{event['time_to_tca']:.2f} days")
    else:
        spans = [event["tca"] - board.now, event["deadline"] - board.now, board.now - event["last_heard"]]
        left, deadline, age = duration_words(pd.Series(spans, dtype="timedelta64[us]"))
        when.metric("TCA in", "past" if left == "passed" else left)
        when.caption(
            f"{event['tca']:%Y-%m-%d %H:%M:%S} UTC  \nDeadline{' has' if deadline == 'passed' else ' in'} {deadline}"
            + (f"  \nLast message {age} ago" if age and left != "passed" else "")
        )
    message = detail.messages.iloc[detail.current]
    lapsed = " :gray-badge[lapsed]" if event["lapsed"] else ""
    pc.metric(f"Pc {widgets.band_badge(event['band'])}{lapsed}", pc_words(event["pc"]))
    sources = [
        f"{who} {pc_words(message[name])}"
        for who, name in (("Stated", "stated_pc"), ("BEACON's", "computed_pc"))
        if pd.notna(message.get(name))
    ]
    lines = [", ".join(sources), event["series"] and f"Series {plain(event['series'])}"]
    if event["standing_since"] < event["last_heard"] and pd.notna(event["pc"]) and not event["past"]:
        lines.append(f"From an older message, of {_ages(board, [event['standing_since']])[0]} ago")
    pc.caption("  \n".join(filter(None, lines)))
    card = board.models.answering(event["question"]).card
    chance.metric(f"{card.question.positive.capitalize()} chance", chance_words(event["probability"]))
    if event["withheld"]:
        reason = withheld_words(event, board.models)
        chance.caption(f"{reason[:1].upper()}{reason[1:]}.")
        spread.metric("Members' spread", "not given")
    else:
        chance.caption(f"Of {card.chance_of}, at a base rate of {event['base_rate']:.2%}.")
        about = "The members' standard deviation: model disagreement, not a confidence interval. One dot a member."
        spread.metric("Members' spread", f"± {event['uncertainty'] * 100:.1f} points", help=about)
        with spread:
            widgets.chart(member_spread(detail.member_probabilities), "Each member's chance")
    notes = [plain(text) for text in in_sentences(event)]
    if event["status"] != Status.UNDECIDED:
        reason = f": {plain(event['reason'])}" if event["reason"] else ""
        notes.insert(0, f"**Status: {event['status']}**{reason}. Last decided by {plain(event['decided_by'])}.")
    slot = st.empty()  # always there, so that the form below keeps its place and what is being typed in it
    if notes:
        slot.markdown("\n".join(f"- {note}" for note in notes))


def _ages(board: Board, created: list[pd.Timestamp] | pd.Series) -> list[str]:
    return duration_words(board.now - pd.Series(created), "dated ahead").tolist()


def series_table(board: Board, detail: EventDetail) -> None:
    rows = detail.by_series
    if len(rows) < 2:
        return
    st.subheader("Series", anchor=False)
    shown = pd.DataFrame(
        {
            "Series": rows["series"],
            "Role": rows["role"],
            "Band": [[band] for band in board.desk.settings.band(np.log10(rows["pc"].to_numpy()))],
            "Pc": rows["pc"].map(pc_words),
            "Age": _ages(board, rows["created"]),
        }
    )
    widgets.table(shown, "series", file=rows, column_config={"Band": widgets.band_column()}, row_height=31)


def as_received(board: Board, event: pd.Series) -> None:
    original = board.desk.original(event["stored_as"])
    if original is None:
        return
    with st.expander("The message shown, as received"):
        if original.file is None:
            st.caption("An earlier release stored it without its text. Import its file again to complete it.")
            return
        place = f"{'Message' if original.text else 'Row'} {original.position} of {plain(original.file)}"
        st.caption(f"{place}. It arrived at {original.arrived:%Y-%m-%d %H:%M} UTC, in import {original.import_number}.")
        if original.text:
            st.code(original.text, language=None, height=360)


def message_table(messages: pd.DataFrame) -> None:
    columns = {
        "created": widgets.time_column("Created"),
        "time_to_tca": column.NumberColumn("Days to TCA", format="%.2f"),
        "pc": column.NumberColumn("Pc", format="%.1e"),
        "stated_pc": column.NumberColumn("Stated Pc", format="%.1e"),
        "computed_pc": column.NumberColumn("BEACON's Pc", format="%.1e"),
        "probability": column.NumberColumn("Chance", format="%.1f%%"),
        "miss_distance": column.NumberColumn("Miss, m", format="%.0f"),
        "relative_speed": column.NumberColumn("Speed, m/s", format="%.0f"),
        "c_sigma_t": column.NumberColumn("Chaser's along-track sigma, m", format="%.0f"),
        **{name: column.TextColumn(name.replace("_", " ").capitalize()) for name in ("series", "message_id", "faults")},
    }
    shown = messages.assign(probability=messages["probability"] * 100).reindex(columns=list(columns))
    shown = shown.replace("", None).dropna(axis=1, how="all").sort_values("time_to_tca")
    file = messages.drop(columns=list(ARRIVAL_COLUMNS), errors="ignore").dropna(axis=1, how="all")
    widgets.table(shown, "messages", file=file, column_config=columns)


def decision_history(board: Board, event_id: str) -> None:
    decisions = board.decisions[board.decisions["event_id"] == event_id]
    if len(decisions):
        st.subheader("Decisions", anchor=False)
        columns = {
            "decided_at": widgets.time_column("When"),
            **{name: column.TextColumn(name.capitalize()) for name in ("status", "name", "note", "band")},
            "pc": column.NumberColumn("Pc then", format="%.1e"),
            "message_id": column.TextColumn("Message"),
            "model": column.TextColumn("Model"),
        }
        widgets.table(
            decisions[list(columns)][::-1], "decisions", file=decisions[DECISION_COLUMNS], column_config=columns
        )


def outcome(ending: pd.Series) -> None:
    if ending["ended"] != Ending.UNRESOLVED and st.toggle("Reveal how this event ended", key=f"reveal {ending.name}"):
        final = ending["final_pc"]
        st.markdown(
            f"It ended **{ending['ended']}**" + (f", with a final Pc of {pc_words(final)}." if pd.notna(final) else ".")
        )
