"""The parts of the Track record page: the grade and the remedies."""

from functools import partial

import streamlit as st

from beacon_core.charts import track_record as charts
from beacon_core.desk import record as records
from beacon_core.desk.datasets import DataKind
from beacon_core.desk.desk import Desk
from beacon_core.desk.record import Challenge, Past
from beacon_core.desk.training import keep_model
from beacon_core.errors import BeaconError
from beacon_core.evaluation import record_wording as wording
from beacon_core.evaluation.track_record import Record
from beacon_core.triage.settings import BASE_RATE_FIELDS, MODEL_FIELDS
from beacon_core.ui import access, background, base_rates, models, widgets
from beacon_core.ui.evidence.view import show_verdict
from beacon_core.words import plain


def grade_section(record: Record) -> None:
    show_verdict(record.verdict, record.model.question, record.red_risk)
    st.markdown("  \n".join(wording.ranking_sentences(record)))
    if shortfall := wording.shortfall_sentence(record):
        st.info(shortfall)


def months_section(record: Record) -> None:
    months = wording.month_table(record)
    left, right = st.columns(2)
    with left:
        widgets.chart(charts.expected_against_seen(months, record.model.question), "Expected against seen, by month")
    with right:
        widgets.chart(charts.gain_by_month(months, list(record.contests)), "The queue's gain in PR-AUC, by month")
    widgets.table(wording.readable_months(record), "track_record", file=months, row_height=31)
    st.caption(wording.basis_sentence(record))


def remedies(desk: Desk, past: Past, record: Record) -> None:
    model, kind = record.model, past.data.kind
    name = ("challenge", past.data.scope, model.version, desk.clock.set_to)
    with st.container(horizontal=True, vertical_alignment="center"):
        if record.tally.is_telling:
            rate, is_saved = record.fitting_base_rate(), kind is DataKind.WORKSPACE
            st.button(
                f"Assume a base rate of {rate:.2%}, {'for the team' if is_saved else 'in this tab only (not saved)'}",
                on_click=base_rates.assume,
                args=(kind, model.question, rate),
                disabled=rate == record.base_rate or not access.may_change(),
                help="At this rate the chances fit what was seen. It moves every chance of this model.",
            )
        about = "It learns from the earlier events, and is shown beside the present model on the later ones."
        if st.button("Train a model on these events", help=about, disabled=not access.may_change()):
            access.require_analyst()
            background.start(name, partial(records.challenge, past, model))

    if (job := background.find(name)) is None:
        return
    if job.running:
        background.show_progress(job)
        return
    try:
        _show_challenge(desk, job.result(), record.horizon, kind)
    except BeaconError as error:
        st.warning(plain(error))


def _show_challenge(desk: Desk, challenge: Challenge, horizon: str, kind: DataKind) -> None:
    is_for_the_team = kind is DataKind.WORKSPACE and not challenge.candidate.card.simulated
    present, candidate = records.compared(challenge, horizon, desk.settings)
    st.markdown(f"**{wording.candidate_sentence(present, candidate)}**")
    widgets.table(wording.side_by_side(present, candidate), "present_and_new_model", row_height=31)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.button(
            "Use the new model for the whole team" if is_for_the_team else "Use the new model here",
            on_click=widgets.saying_errors(_adopt),
            args=(challenge, kind, is_for_the_team, getattr(desk.settings, MODEL_FIELDS[present.model.question])),
            disabled=not access.may_change(),
        )
        st.caption(
            f"Both are tested on events from {challenge.cut:%Y-%m-%d} on, none of which either has seen. "
            "The new one is used as it was tested, without learning from those."
        )


def _adopt(challenge: Challenge, kind: DataKind, is_for_the_team: bool, seen: str | None) -> None:
    access.require_analyst()
    name, question = keep_model(challenge.bundle, f"own-{challenge.cut:%Y-%m-%d}"), challenge.present.question
    if is_for_the_team:
        models.use_for_the_team(name, question, seen, kind)
        base_rates.assume(kind, question, None)  # one that was fitted to the old model would distort the new
    else:
        models.try_out(name, kind)
        st.session_state[BASE_RATE_FIELDS[question]] = None
        st.toast(f"Model {name} is now in use here. The team's is unchanged.")
