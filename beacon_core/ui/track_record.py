"""The parts of the Track record page: the verdict, the remedies, and the figures by month."""

import streamlit as st

from beacon_core.charts import evidence as charts
from beacon_core.evaluation import track_record as wording
from beacon_core.evaluation.track_record import TrackRecord
from beacon_core.evaluation.wording import left_out_sentence
from beacon_core.service.context import Context
from beacon_core.ui import access, sidebar, widgets
from beacon_core.ui.evidence_view import show_verdict


def grade_section(record: TrackRecord, data: str, finished: tuple[int, int]) -> None:
    """Draw the verdict on some `data`. `finished` is `Labelled.finished`, which counts the events left out too."""
    target = record.model.target
    show_verdict(record.verdict, data, target, record.red_risk)
    if left_out := left_out_sentence(finished, len(record.rows), record.positives, record.horizon, target.positive):
        (st.warning if finished[1] > record.positives else st.caption)(left_out)
    st.markdown("  \n".join(wording.ranking_sentences(record)))
    if shortfall := wording.shortfall_sentence(record):
        st.info(shortfall)


def months_section(record: TrackRecord) -> None:
    months = wording.month_table(record)
    left, right = st.columns(2)
    with left:
        widgets.chart(charts.expected_against_seen(months, record.model.target), "Expected against seen, by month")
    with right:
        widgets.chart(charts.gain_by_month(months, list(record.comparisons)), "The queue's gain in PR-AUC, by month")
    widgets.table(wording.formatted_month_table(record), "track_record", file=months, compact=True)
    st.caption(wording.basis_sentence(record))


def remedies(context: Context, record: TrackRecord, finished: tuple[int, int]) -> None:
    """Offer the two remedies for a poor record: another base rate, or another model.

    A rate moves the chances at every horizon, so none is offered from a horizon that lacks most of the positives.
    """
    with st.container(horizontal=True, vertical_alignment="center"):
        if record.tally.is_conclusive and 2 * record.positives >= finished[1]:
            rate = record.fit_base_rate()
            for_whom = "in this tab only (not saved)" if context.is_preview else f"for {context.owner}"
            st.button(
                f"Assume a base rate of {rate:.2%}, {for_whom}",
                on_click=widgets.showing_errors(sidebar.assume_base_rate),
                args=(context, record.model.name, rate),
                disabled=rate == record.base_rate or not access.may_change(),
                help="At this rate the chances fit what was seen. It moves every chance of this model, and no other.",
            )
        widgets.link("model", "Train a model on these events")
