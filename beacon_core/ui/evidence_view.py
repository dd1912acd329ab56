"""What the evidence pages share: the choice of results, test and horizon, and caches of what is computed from them."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from beacon_core.errors import BeaconError
from beacon_core.evaluation import wording
from beacon_core.evaluation.budget import BudgetCurves, budget_curves
from beacon_core.evaluation.evidence import FAIR_RULE_NOTE, Evidence, EvidenceKind, read_all_evidence
from beacon_core.evaluation.metrics import pr_by_split
from beacon_core.evaluation.reliability import CalibrationVerdict
from beacon_core.evaluation.study import run_backtest
from beacon_core.evaluation.track_record import decision_horizon
from beacon_core.events.timeline import HORIZON_LABELS, STUDY_HORIZONS
from beacon_core.formatting import escape, format_time
from beacon_core.leakage.lab import read_lab
from beacon_core.model.bundle import PUBLIC_MODEL, REAL_MODEL, Bundle, Model
from beacon_core.model.order import Limits
from beacon_core.model.target import PredictionTarget
from beacon_core.service.context import Context
from beacon_core.service.past_events import PastEvents, open_past
from beacon_core.service.sources import MessageSource
from beacon_core.triage.forecast import model_warnings
from beacon_core.triage.settings import Settings
from beacon_core.ui import models, sidebar, widgets
from beacon_core.ui.navigation import keep_in_url
from beacon_core.ui.session import clocked_context, open_context, open_source
from beacon_core.ui.sidebar import clock_control

BACKTEST = "backtest on the loaded data"

stored_tests = lru_cache(maxsize=4)(read_all_evidence)
stored_lab = lru_cache(maxsize=6)(read_lab)
_overview = lru_cache(maxsize=4)(wording.overview_table)
_scores = lru_cache(maxsize=16)(Evidence.scores_at)
_budget = lru_cache(maxsize=32)(budget_curves)


@dataclass(frozen=True)
class View:
    """One test of a model at one horizon, as an evidence page shows it. Its methods cache their results.

    `data` names the test's events. `tests` are all the model's tests.
    `other_test` is another one on the same source at this horizon, if there is one.
    """

    evidence: Evidence
    horizon: str
    model: Model | Bundle
    data: str
    settings: Settings
    tests: list[Evidence]
    other_test: Evidence | None

    @property
    def base_rate(self) -> float:
        """The base rate that the queue assumes with this model."""
        return self.settings.base_rate_for(self.model)

    def base_rate_control(self) -> None:
        sidebar.base_rate_control(self.settings, [self.model])

    @property
    def positive(self) -> str:
        return self.evidence.question.positive

    def opening(self, sentence: str) -> str:
        """Return Markdown for a page's first sentence, which names its data."""
        return opening_sentence(self.data, sentence)

    def scores(self) -> pd.DataFrame:
        return _scores(self.evidence, self.horizon)

    def budget(self, base_rate: float | None) -> BudgetCurves:
        return _budget(self.evidence, self.horizon, base_rate)

    def precision(self, method: str) -> pd.DataFrame:
        return _precision(self.evidence, self.horizon, method)

    def slope(self) -> float:
        return _slope(self.evidence, self.horizon)

    def metrics(self, names: dict[str, str], style: str = ".3f") -> pd.DataFrame:
        """Return a table of these metrics for each method, as text in the format `style`."""
        return _metrics(self.evidence, self.horizon, tuple(names.items()), style)


def results_control(context: Context, source: MessageSource) -> str:
    """Draw the sidebar's picker, and return a model's name or BACKTEST. The choice holds on every evidence page."""
    state, options = st.session_state, [*models.bundle_folders(), BACKTEST]
    chosen = state.setdefault("results_chosen", st.query_params.get("results"))
    keep_in_url("results", chosen if chosen in options else None)
    state["results"] = chosen if chosen in options else default_results(context, source)
    return st.sidebar.selectbox(
        "Results of",
        options,
        format_func=lambda name: "your backtest" if name == BACKTEST else name,
        key="results",
        on_change=lambda: state.update(results_chosen=state["results"]),
    )


def default_results(context: Context, source: MessageSource) -> str:
    """Return the model that the user has chosen, or else one trained on real data, even for the demo."""
    usual = REAL_MODEL if PredictionTarget.FINAL_RISK in source.targets else PUBLIC_MODEL
    return next(iter(models.chosen(context, source).values()), usual)


def bundle_line(bundle: Bundle, *, first_source: bool = False) -> None:
    """Draw a line that says which data the bundle's stored results are from."""
    card = bundle.card
    data_sets = card.data_sets[:1] if first_source else card.data_sets
    names = [name for name, _, _ in data_sets] or card.sources
    nature = ":orange-badge[Simulated] Results on simulated traffic" if card.simulated else "Results on real data"
    st.caption(f"{nature}, stored with model {escape(bundle.name)}: {escape(', '.join(names) or 'the workspace')}.")
    if card.leaky:
        st.warning("Leaky: stale labels were kept in, so these figures flatter every method.")


def backtest_line(model: Model, source: MessageSource) -> None:
    """Draw a line that says which model is tested on which of the user's events, and any warning about that."""
    st.caption(f"Backtest of model {escape(model.name)} on {escape(source.describe_past())}.")
    for warning in model_warnings(model.card, source.simulated):
        st.warning(warning)


def open_view(title: str) -> View:
    """Draw the page's title and controls, and return their choice."""
    context = open_context()
    source = open_source(context)
    choice = results_control(context, source)
    return choose_view(context, source, choice, widgets.title_row(title))


def choose_view(context: Context, source: MessageSource, choice: str, row: DeltaGenerator, start_on: str = "") -> View:
    """Draw the pickers of a test and a horizon in a row. `choice` is from `results_control`.

    If `start_on` names one of the model's sources, the picker moves to its first test.
    """
    model, tests = _chosen_tests(context, source, choice)
    by_title, evidence = {test.title: test for test in tests}, tests[0]
    if start_on and (titles := [test.title for test in tests if test.source == start_on]):
        st.session_state["test"] = titles[0]
    with row:
        if len(tests) > 1:
            options: dict[str, Any] = {"label_visibility": "collapsed", "width": 290, "bind": "query-params"}
            evidence = by_title[st.selectbox("Test", list(by_title), key="test", **options)]
        supported, is_backtest = evidence.supported(), evidence.kind is EvidenceKind.BACKTEST
        usual = "2" if "2" in supported and not is_backtest else decision_horizon(supported)
        with st.container(horizontal=True, gap="xxsmall", width="content"):
            horizon = horizon_control(supported, usual, key="at")
    if evidence.is_of_first_release:
        st.info(wording.FIRST_RELEASE_NOTE)
    others = [test for test in tests if test is not evidence and test.source == evidence.source]
    other = next((test for test in others if horizon in test.supported()), None)
    data = wording.own_data_name(source.simulated) if is_backtest else wording.data_name(model, evidence.source)
    return View(evidence, horizon, model, data, context.settings, tests, other)


def fall_back_to_shipped(bundle: Bundle, lack: str) -> Bundle:
    """Say what the bundle lacks, and return the shipped bundle for the same target."""
    shipped = models.bundle_named(REAL_MODEL if bundle.card.target is PredictionTarget.FINAL_RISK else PUBLIC_MODEL)
    st.info(f"Model {escape(bundle.name)} has {lack}. These results are of the shipped model {shipped.name}.")
    return shipped


def session_past() -> tuple[Context, MessageSource, PastEvents]:
    """Draw the sidebar's clock, and return the context, its messages and its finished events."""
    context = clocked_context()
    source = context.source()
    clock_control(context)
    with st.spinner("Reading the past"):
        return context, source, open_past(context, source)


def past_line(subject: str, source: MessageSource, past: PastEvents) -> None:
    """Draw a line that says which finished events the page is about."""
    badge = ":orange-badge[Simulated] " if source.simulated else ""
    st.caption(f"{badge}{escape(subject)} on {escape(source.describe_past())}, up to {format_time(past.until)}.")


def horizon_control(horizons: Sequence[str], default: str, key: str) -> str:
    """Draw the horizons that can be chosen, and before them any others, disabled. Return the chosen one."""
    if lacking := [HORIZON_LABELS[horizon] for horizon in STUDY_HORIZONS if horizon not in horizons]:
        st.segmented_control("Horizons that this data lacks", lacking, disabled=True, label_visibility="collapsed")
    return widgets.switch("Horizon", horizons, default, key, format_func=HORIZON_LABELS.__getitem__)


def opening_sentence(data: str, sentence: str) -> str:
    return f"**{wording.on_data(escape(data), sentence)}**"


def show_verdict(verdict: CalibrationVerdict, data: str, target: PredictionTarget, red_risk: float) -> None:
    st.markdown(opening_sentence(data, verdict.sentence(target.positive)))
    if lines := list(filter(None, [verdict.interval_sentence(), verdict.red_sentence(red_risk)])):
        st.caption(" ".join(lines))


def other_test_line(view: View, sentence: Callable[[Evidence, str], str]) -> None:
    """Draw the page's main sentence again for the other test on the same source, if there is one."""
    if view.other_test is not None:
        st.markdown(f"{escape(view.other_test.title)}: {sentence(view.other_test, view.horizon)}")


def all_tests_section(view: View) -> None:
    if len(view.tests) > 1:
        st.subheader("Every test of this model", anchor=False)
        widgets.table(_overview(tuple(view.tests)), "all_tests", max_height=sys.maxsize)


def basis_line(view: View) -> None:
    """Draw a line that says how many events and splits the figures rest on."""
    text = escape(wording.basis_sentence(view.evidence, view.horizon))
    if (stored := view.scores()["split"].nunique()) < view.evidence.splits:
        text += f" Curves use the first {stored}, for which there was room in the bundle."
    if view.evidence.question is PredictionTarget.STILL_RED:
        text += f" {FAIR_RULE_NOTE}"
    st.caption(text)


def _chosen_tests(context: Context, source: MessageSource, choice: str) -> tuple[Model | Bundle, list[Evidence]]:
    """Return a model and its tests.

    Without stored tests it is backtested, or failing that a shipped one is used.
    """
    if choice == BACKTEST:
        return _backtest_of_loaded_data(context, source, models.one_of(models.models_for(context, source)))
    bundle = models.bundle_named(choice)
    if not stored_tests(bundle):
        try:
            return _backtest_of_loaded_data(context, source, models.model_named(choice))
        except BeaconError:
            bundle = fall_back_to_shipped(bundle, "no stored study, and the loaded events are too few for a backtest")
    bundle_line(bundle)
    return bundle, stored_tests(bundle)


def _backtest_of_loaded_data(
    context: Context, source: MessageSource, model: Model
) -> tuple[Model | Bundle, list[Evidence]]:
    """Backtest the model on the same events as the Track record page uses. Return it with that one test."""
    with st.spinner("Backtesting"):
        past = open_past(context, source)
        evidence = _backtest(past, model, context.settings.base_rate_for(model), context.settings.limits)
    backtest_line(model, source)
    return model, [evidence]


@lru_cache(maxsize=3)
def _backtest(past: PastEvents, model: Model, base_rate: float, limits: Limits) -> Evidence:
    return run_backtest(model, past.labelled(model.target, model.card.threshold), base_rate=base_rate, limits=limits)


@lru_cache(maxsize=64)
def _precision(evidence: Evidence, horizon: str, method: str) -> pd.DataFrame:
    return pr_by_split(_scores(evidence, horizon), method)


@lru_cache(maxsize=16)
def _slope(evidence: Evidence, horizon: str) -> float:
    return wording.pooled_calibration_slope(_scores(evidence, horizon))


@lru_cache(maxsize=64)
def _metrics(evidence: Evidence, horizon: str, names: tuple[tuple[str, str], ...], style: str) -> pd.DataFrame:
    build = wording.ranking_table if "pr_auc" in dict(names) else wording.metric_table
    return build(evidence, horizon, dict(names), style)
