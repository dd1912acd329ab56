"""The Model page's form that trains a model, and the comparison of the result with the model in use."""

import streamlit as st

from beacon_core.errors import BeaconError, Progress
from beacon_core.evaluation import track_record as wording
from beacon_core.events.timeline import describe_horizon
from beacon_core.formatting import escape
from beacon_core.model.bundle import Model
from beacon_core.model.target import PredictionTarget
from beacon_core.schema import COLUMNS, RISK_FLOOR
from beacon_core.service.context import Context
from beacon_core.service.past_events import open_past
from beacon_core.service.sources import MessageSource
from beacon_core.service.training import Candidate, TrainingOptions, compare, train_candidate
from beacon_core.ui import access, background, models, widgets

_JOB = "training"


def training_form(context: Context, source: MessageSource, present: Model) -> None:
    """Draw the form. The new model predicts the same kind of outcome as the present one."""
    job = background.find(_JOB)
    is_locked = not access.may_change() or (job is not None and job.running)
    st.caption(
        f"It learns from three quarters of the finished events in {escape(source.describe_past())}, and is compared "
        f"with {escape(present.name)} on the rest. Nobody uses it until you choose it."
    )
    with st.form("train", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input("Name", "my-model", max_chars=40)
        threshold = float(present.card.threshold)
        if present.target is PredictionTarget.FINAL_RISK:
            threshold = st.number_input("High-risk from log10 Pc of", RISK_FLOOR, 0.0, threshold, 0.5, "%g")
        about = "Twenty take a few minutes. With 0 it only fits and compares."
        splits = st.number_input("Splits for the evidence", 0, 50, 20, help=about)
        asked = st.form_submit_button("Train", type="primary", disabled=is_locked)

    def work(progress: Progress) -> Candidate:
        options = TrainingOptions(splits=splits, description=f"Trained on three quarters of {source.describe_past()}.")
        past = open_past(context, source, COLUMNS)  # the leakage evidence learns from every column
        return train_candidate(past, present, name, threshold, options, progress)

    if asked:
        access.require_analyst()
        background.start(_JOB, work).wait(background.REFUSAL_SECONDS)
        st.rerun()


def status(context: Context) -> None:
    """Show the progress of any training, or how it ended."""
    if (job := background.find(_JOB)) is None:
        return
    if job.running:
        background.show_progress(job)
        return
    with st.container(border=True):
        result, buttons = st.container(), st.container(horizontal=True)
        try:
            with result:
                _comparison(job.result(), context)
            buttons.button("Try it here", on_click=models.try_out, args=(job.result().model.name,))
        except (BeaconError, OSError) as error:
            result.error(escape(error))
        is_locked = not access.may_change()
        buttons.button("Close", on_click=background.forget, args=(_JOB,), type="tertiary", disabled=is_locked)


def _comparison(candidate: Candidate, context: Context) -> None:
    card = candidate.model.card
    st.info(
        f"Trained {escape(candidate.model.name)} on {card.events:,} {'simulated ' if card.simulated else ''}events, "
        f"{card.high_risk_events:,} of them {card.target.positive}."
    )
    present, new = compare(candidate, context.settings)
    st.markdown(f"**{wording.candidate_sentence(present, new)}**")
    widgets.table(wording.side_by_side(present, new), "present_and_new_model", compact=True)
    events = "a random quarter of the events" if candidate.cut is None else f"events from {candidate.cut:%Y-%m-%d} on"
    notes = [f"Both are tested {describe_horizon(new.horizon)}, on {events}. The new model has not seen these."]
    if present.rows["in_training"].any():
        notes.append("The other was trained on some of them, so only its members that never saw one score it.")
    if card.threshold != candidate.present.card.threshold:
        notes.append("The other's chances are of another threshold, so compare only how the two rank.")
    st.caption(" ".join(notes))
