"""Why events are under review, in full. A cell of the grid would cut these words off."""

import pandas as pd
import streamlit as st

from beacon_core.desk.board import Board
from beacon_core.events.standing import CLOSE_MISS_M
from beacon_core.model.order import Rule
from beacon_core.triage.comparison import why_above
from beacon_core.triage.decisions import Status
from beacon_core.triage.queue import objects_or_id
from beacon_core.triage.satellites import passes_words
from beacon_core.triage.settings import Band
from beacon_core.words import counted, plain

_MOST_LINES, _MOST_NAMED = 3, 8
_RULE_WORDS = {
    Rule.GO_BY_PC: "the Pc is high or in doubt, and the model gives no chance. Tick or open one to see why",
    Rule.UNSCORED: f"there is no usable Pc, and the miss is under {CLOSE_MISS_M:,.0f} m or in doubt",
}


def draw(queue: pd.DataFrame) -> None:
    """A red explains itself, and the budget needs no reason."""
    _show(_recalled_lines(queue) + _rule_lines(queue))


def draw_recalled(events: pd.DataFrame) -> None:
    _show(_recalled_lines(events))


def _show(lines: list[str]) -> None:
    if lines:
        st.markdown("  \n".join(lines[:_MOST_LINES]))
    if len(lines) > _MOST_LINES:
        with st.expander(f"{counted(len(lines) - _MOST_LINES, 'more reason')} for review"):
            st.markdown("  \n".join(lines[_MOST_LINES:]))


def ticked_lines(selected: pd.DataFrame) -> None:
    first = selected.head(_MOST_NAMED)
    named = [f"rank {rank} ({band})" for rank, band in first[["rank", "band"]].to_numpy()]
    more = " and more" if len(selected) > len(named) else ""
    flags = [f"Rank {rank}: {plain(words)}." for rank, words in first[["rank", "flags"]].to_numpy() if words]
    st.caption("  \n".join([f"Deciding on {counted(len(selected), 'event')}: {', '.join(named)}{more}.", *flags]))


def why_above_lines(board: Board, two: pd.DataFrame, horizon: str, order: str) -> None:
    upper, lower = (event for _, event in two.sort_values("rank").iterrows())
    found = why_above(upper, lower, (board.describe(upper, horizon), board.describe(lower, horizon)), order)
    inputs = [
        f"- {words[:1].upper()}{words[1:]}: {plain(ours)} against {plain(theirs)}, odds \u00d7 {factor:.1f}"
        for words, ours, theirs, factor in found.inputs
    ]
    st.markdown("\n".join([f"**{plain(found.sentence)}**", *inputs]))


def _recalled_lines(queue: pd.DataFrame) -> list[str]:
    if not queue["recalled"].any():
        return []
    events = queue[queue["recalled"]]
    names = objects_or_id(events)
    return [
        f"{':red-badge[reopened]' if status == Status.REOPENED else ':orange-badge[due]'} "
        f"Rank {rank}, {plain(name)}: {plain(reason)}."
        for name, (rank, status, reason) in zip(names, events[["rank", "status", "reason"]].to_numpy(), strict=True)
    ]


def _rule_lines(queue: pd.DataFrame) -> list[str]:
    queue = queue[queue["review"] & ~queue["recalled"] & queue["must_see"]]
    leaders = queue[queue["leads_passes"] & (queue["band"] != Band.RED)]
    lines = [
        f":orange-badge[passes] Rank {rank}, {plain(name)}: the {passes_words(count, pc, True)}."
        for name, rank, count, pc in zip(
            objects_or_id(leaders), leaders["rank"], leaders["passes"], leaders["passes_pc"], strict=True
        )
    ]
    for rule, words in _RULE_WORDS.items():
        ranks = queue["rank"][~queue["leads_passes"] & (queue["rule"] == rule)]
        if len(ranks):
            lines.append(f":orange-badge[{rule}] {_ranks(ranks)}: {words}.")
    return lines


def _ranks(ranks: pd.Series) -> str:
    if len(ranks) == 1:
        return f"Rank {ranks.iloc[0]}"
    if ranks.max() - ranks.min() + 1 == len(ranks):
        return f"Ranks {ranks.min()} to {ranks.max()}"
    return f"{len(ranks):,} of ranks {ranks.min()} to {ranks.max()}"
