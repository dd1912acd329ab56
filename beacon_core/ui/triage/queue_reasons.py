"""What a cell of the grid would cut off: why events are back, and the flags and notes of those that are ticked."""

import pandas as pd
import streamlit as st

from beacon_core.desk.board import Board
from beacon_core.triage.comparison import why_above
from beacon_core.triage.decisions import Status
from beacon_core.triage.queue import objects_or_id
from beacon_core.triage.settings import Band
from beacon_core.triage.team import notes_on
from beacon_core.words import counted, plain

_MOST_LINES, _MOST_NAMED = 3, 8


def recalled_lines(queue: pd.DataFrame) -> None:
    """Say why each decided event is back. Reds come first, and only the others fold away."""
    if not queue["recalled"].any():
        return
    events = queue[queue["recalled"]].sort_values("band", key=lambda band: band != Band.RED, kind="stable")
    lines = [
        f"{':red-badge[Reopened]' if status == Status.REOPENED else ':orange-badge[Due again]'} "
        f"{plain(name)}, {band}: {plain(reason)}."
        for name, (status, band, reason) in zip(
            objects_or_id(events), events[["status", "band", "reason"]].to_numpy(), strict=True
        )
    ]
    shown = max(_MOST_LINES, int((events["band"] == Band.RED).sum()))
    st.markdown("  \n".join(lines[:shown]))
    if lines[shown:]:
        st.expander(f"{len(lines) - shown:,} more, not red").markdown("  \n".join(lines[shown:]))


def ticked_lines(selected: pd.DataFrame) -> None:
    first = selected.head(_MOST_NAMED)
    lines = [
        plain(f"{name} ({'; '.join(filter(None, parts))})")
        for name, *parts in zip(objects_or_id(first), first["band"], first["flags"], notes_on(first), strict=True)
    ]
    more = [f"and {len(selected) - len(first):,} more"] * (len(selected) > len(first))
    st.caption("  \n".join([f"Deciding on {counted(len(selected), 'event')}:", *lines, *more]))
    if len(selected) == 1:  # the grid's own button cannot be pressed by keyboard
        choice = {"open_event": selected["event_id"].iloc[0]}
        st.button("Open the ticked event", on_click=st.session_state.update, args=(choice,), type="tertiary")


def why_above_lines(board: Board, two: pd.DataFrame, horizon: str, order: str) -> None:
    upper, lower = (event for _, event in two.sort_values("rank").iterrows())
    found = why_above(upper, lower, (board.describe(upper, horizon), board.describe(lower, horizon)), order)
    inputs = [
        f"- {words[:1].upper()}{words[1:]}: {plain(ours)} against {plain(theirs)}, odds \u00d7 {factor:.1f}"
        for words, ours, theirs, factor in found.inputs
    ]
    st.markdown("\n".join([f"**{plain(found.sentence)}**", *inputs]))
