"""The parts of the event page that are not charts."""

import pandas as pd
import streamlit as st
from streamlit import column_config as column

from beacon_core.charts.event import member_spread
from beacon_core.model.snapshots import horizon_phrase
from beacon_core.triage.decisions import UNDECIDED, duration_words
from beacon_core.triage.event import EventDetail
from beacon_core.triage.flags import in_plain_words
from beacon_core.triage.queue import objects
from beacon_core.triage.workspace import Workspace
from beacon_core.ui import widgets
from beacon_core.ui.datasets import WORKSPACE, current_kind
from beacon_core.ui.navigation import keep_in_url
from beacon_core.ui.session import Desk, horizon_choice, open_desk, source_line
from beacon_core.ui.text import plain
from beacon_core.words import chance_words, pc_words


def choose_event() -> tuple[Desk, str, pd.DataFrame]:
    """Draw the page's head, and return the event's row of the queue. Without a choice it is the first that has a Pc."""
    wanted = st.query_params.get("event") or st.session_state.get("event")
    tca = Workspace().tca_of(wanted) if wanted and current_kind() == WORKSPACE else None
    desk = open_desk(tca_from=tca)
    head = st.container(horizontal=True, vertical_alignment="bottom")
    title, picker = head.container(), head.container(width=330)
    with head:
        horizon = horizon_choice(desk)
    queue = desk.shift(horizon).queue
    ahead = queue if desk.all_past else queue[~(queue["tca"] < desk.now)]
    if wanted and not (queue["event_id"] == wanted).any():
        title.title("Event", anchor=False)
        st.info(
            f"Event {plain(wanted)} has no message in {plain(desk.data.words)} at this time and horizon. "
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
    st.session_state["event_picker"] = shown if shown in labels else None
    picker.selectbox("Event", list(labels), None, labels.__getitem__, key="event_picker", on_change=_picked)
    if shown not in labels:
        st.stop()
    row = queue[queue["event_id"] == shown]
    title.title(plain(objects(row).iloc[0] or f"Event {shown}"), anchor=False)
    source_line(desk)
    for warning in desk.warnings(horizon):
        st.warning(plain(warning))
    if horizon != "latest" and desk.data.finished:
        st.caption(f"As it stood {horizon_phrase(horizon)}. Later messages are hidden.")
    return desk, horizon, row


def _picked() -> None:
    st.session_state["event"] = st.session_state["event_picker"]
    keep_in_url("event", st.session_state["event"])


def verdict(desk: Desk, event: pd.Series, detail: EventDetail) -> None:
    when, pc, chance, spread = st.columns(4, border=True)
    if pd.isna(event["tca"]):
        when.metric("Time to TCA", f"{event['time_to_tca']:.2f} days")
    else:
        spans = [event["tca"] - desk.now, event["deadline"] - desk.now, desk.now - event["last_heard"]]
        left, deadline, age = duration_words(pd.Series(spans, dtype="timedelta64[us]"))
        when.metric("TCA in", "past" if left == "passed" else left)
        when.caption(
            f"{event['tca']:%Y-%m-%d %H:%M:%S} UTC  \nDeadline{' has' if deadline == 'passed' else ' in'} {deadline}"
            + (f"  \nLast message {age} ago" if age and left != "passed" else "")
        )
    message = detail.messages.iloc[detail.current]
    pc.metric(f"Pc {widgets.band_badge(event['band'])}", pc_words(event["pc"]))
    sources = [
        f"{who} {pc_words(message[name])}"
        for who, name in (("Stated", "stated_pc"), ("BEACON's", "computed_pc"))
        if pd.notna(message.get(name))
    ]
    pc.caption("  \n".join(filter(None, [", ".join(sources), event["series"] and f"Series {plain(event['series'])}"])))
    chance.metric("High-risk chance", chance_words(event["probability"]))
    if event["withheld"]:
        chance.caption(event["withheld"][:1].upper() + event["withheld"][1:] + ".")
        spread.metric("Members' spread", "none")
    else:
        chance.caption(
            f"Of ending at a Pc of {10**desk.model.card.threshold:.0e} or more, at a base rate of {desk.base_rate:.2%}."
        )
        about = "The members' standard deviation: model disagreement, not a confidence interval. One dot a member."
        spread.metric("Members' spread", f"± {event['uncertainty'] * 100:.1f} points", help=about)
        with spread:
            widgets.chart(member_spread(detail.member_probabilities), "Each member's chance")
    notes = [plain(text) for text in in_plain_words(event["flags"].replace(event["withheld"], "", 1))]
    if event["status"] != UNDECIDED:
        reason = f": {plain(event['reason'])}" if event["reason"] else ""
        notes.insert(0, f"**Status: {event['status']}**{reason}. Last decided by {plain(event['decided_by'])}.")
    if notes:
        st.markdown("\n".join(f"- {note}" for note in notes))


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
    widgets.table(shown, "messages", file=messages.dropna(axis=1, how="all"), column_config=columns)


def decision_history(desk: Desk, event_id: str) -> None:
    decisions = desk.store.decisions_on(desk.data.scope, event_id)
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
            decisions[list(columns)][::-1], "decisions", file=decisions.drop(columns="id"), column_config=columns
        )


def outcome(detail: EventDetail) -> None:
    if detail.outcome["ended"] != "unresolved" and st.toggle(
        "Reveal how this event ended", key=f"reveal {detail.outcome.name}"
    ):
        final = detail.outcome["final_pc"]
        st.markdown(
            f"It ended **{detail.outcome['ended']}**"
            + (f", with a final Pc of {pc_words(final)}." if pd.notna(final) else ".")
        )
