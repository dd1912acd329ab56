"""The base rates of this session, which override the workspace's. There is one for each kind of model."""

from collections.abc import Iterable

import pandas as pd
import streamlit as st

from beacon_core.desk.datasets import DataKind
from beacon_core.evaluation.track_record import HIGHEST_RATE, LOWEST_RATE
from beacon_core.model.bundle import Card
from beacon_core.model.question import Question
from beacon_core.triage.settings import BASE_RATE_FIELDS, Settings
from beacon_core.ui.access import stored_desk
from beacon_core.ui.navigation import keep_in_url

LOWEST_PERCENT, HIGHEST_PERCENT = 100 * LOWEST_RATE, 100 * HIGHEST_RATE
HELP = {
    Question.FINAL_RISK: (
        "The share of screened events that end high-risk. It moves all of a model's chances alike. It is the rate of "
        "unfiltered screening: for a feed already cut at some Pc, take the one that the Track record page fits."
    ),
    Question.STILL_RED: "The share of public reds that are still reported red in their last day.",
}


def with_session_rates(settings: Settings) -> Settings:
    for question, key in BASE_RATE_FIELDS.items():
        if key not in st.session_state:
            linked = pd.to_numeric(st.query_params.get(key, ""), errors="coerce")
            st.session_state[key] = float(linked) if LOWEST_PERCENT <= linked <= HIGHEST_PERCENT else None
        if (percent := st.session_state[key]) is not None:
            settings = settings.with_base_rate(question, percent / 100)
    return settings


def control(settings: Settings, cards: Iterable[Card]) -> None:
    box = st.sidebar.expander("Base rate")
    for card in cards:
        percent = box.number_input(
            f"{card.question.positive.capitalize()} events, %",
            LOWEST_PERCENT,
            HIGHEST_PERCENT,
            None,
            0.1,
            key=BASE_RATE_FIELDS[card.question],
            placeholder=f"{settings.base_rate_for(card) * 100:.3g}",
            help=HELP[card.question],
            persist_state="session",
        )
        keep_in_url(BASE_RATE_FIELDS[card.question], None if percent is None else f"{percent:g}")


def assume(kind: DataKind, question: Question, rate: float | None) -> None:
    """For a callback. A rate that suits the demo or some files must not reach the workspace, so it is not stored."""
    if kind is DataKind.WORKSPACE:
        stored_desk().change_settings(None, **{BASE_RATE_FIELDS[question]: rate})
    is_for_the_session = kind is not DataKind.WORKSPACE
    st.session_state[BASE_RATE_FIELDS[question]] = 100 * rate if rate and is_for_the_session else None
