"""Train a model: on the loaded data, or on ESA's full archive."""

import re
from collections.abc import Callable

import streamlit as st

from beacon_core import paths
from beacon_core.desk.datasets import DataKind
from beacon_core.desk.desk import Desk
from beacon_core.desk.training import ARCHIVE_MODEL, Recipe, train, train_on_archive, training_events
from beacon_core.errors import BeaconError, Progress
from beacon_core.model.bundle import Card, available_bundles
from beacon_core.model.question import Question
from beacon_core.readers.archive import cached_archive
from beacon_core.schema import RISK_FLOOR
from beacon_core.ui import access, background, models, sources
from beacon_core.ui.setup.archive import show_error
from beacon_core.words import plain

_JOB = "training"


def status(kind: DataKind) -> None:
    """Show the progress of any training, or how it ended."""
    if (job := background.find(_JOB)) is None:
        return
    if job.running:
        background.show_progress(job)
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        try:
            name, card = job.result()
        except (BeaconError, OSError) as error:
            show_error(error)
        else:
            st.success(
                f"Trained {plain(name)} on {card.events:,} {'simulated ' * card.simulated}events, "
                f"{card.high_risk_events:,} of them {card.question.positive}. The team's model is unchanged."
            )
            st.button("Try it here", on_click=models.try_out, args=(name, kind))
        st.button("Close", on_click=background.forget, args=(_JOB,), type="tertiary", disabled=not access.may_change())


def archive_control(desk: Desk, kind: DataKind) -> None:
    st.caption(
        "Inside 2 days the shipped model reads only the Pc's history, because its data has no more there. ESA's full "
        "archive has every column down to TCA. This downloads 221 MB from zenodo.org, once, and trains for minutes."
    )
    if ARCHIVE_MODEL in available_bundles():
        st.button(f"Try {ARCHIVE_MODEL}, which is already trained", on_click=models.try_out, args=(ARCHIVE_MODEL, kind))
        return
    label = "Train on ESA's archive" if cached_archive().exists() else "Fetch ESA's archive and train"
    if st.button(label, disabled=_cannot_start()):
        _start(ARCHIVE_MODEL, lambda progress: train_on_archive(desk, Recipe(), progress))


def training_form(desk: Desk, card: Card) -> None:
    """`card` is that of the model on show. The new one is of the same kind."""
    with st.form("train", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input("Name", "my-model", max_chars=40)
        threshold = float(card.threshold)
        if card.question is Question.FINAL_RISK:
            threshold = st.number_input("High-risk from log10 Pc of", RISK_FLOOR, 0.0, threshold, 0.5, "%g")
        splits = st.number_input(
            "Splits for the evidence", 0, 50, 20, help="Twenty take a few minutes. With 0 it only fits."
        )
        asked = st.form_submit_button("Train", type="primary", disabled=_cannot_start())
    if not asked:
        return

    if not re.fullmatch(r"[A-Za-z0-9][\w-]*", name):
        raise BeaconError("A model's name may hold letters, digits, - and _.")
    if name in available_bundles():
        raise BeaconError(f"There is already a model named {name}. Choose another name.")
    data, folder = sources.current_dataset(desk), paths.saved_models() / name

    def work(progress: Progress) -> Card:
        labelled = training_events(desk, data, threshold, card.question)
        return train(labelled, data.loaded.files_read(), folder, Recipe(splits=splits), progress=progress)

    _start(name, work)


def _start(name: str, work: Callable[[Progress], Card]) -> None:
    access.require_analyst()
    background.start(_JOB, lambda progress: (name, work(progress)))
    st.rerun()


def _cannot_start() -> bool:
    job = background.find(_JOB)
    return not access.may_change() or (job is not None and job.running)
