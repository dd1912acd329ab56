"""What the evidence pages share: the choice of results, the horizon, and cached views of the stored scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import pandas as pd
import streamlit as st

from beacon_core.desk.datasets import Dataset, Traffic
from beacon_core.desk.desk import Desk
from beacon_core.evaluation import wording
from beacon_core.evaluation.backtest import run_backtest
from beacon_core.evaluation.budget import BudgetCurves, budget_curves
from beacon_core.evaluation.curves import pr_by_split
from beacon_core.evaluation.evidence import Evidence, EvidenceKind, read_evidence
from beacon_core.evaluation.methods import FAIR_RULE
from beacon_core.events.timeline import HORIZON_WORDS, STUDY_HORIZONS
from beacon_core.leakage.conjunctions import Lab, read_lab
from beacon_core.model.bundle import PUBLIC_MODEL, REAL_MODEL, Bundle, Card, Model
from beacon_core.model.question import Question
from beacon_core.triage.forecast import model_warnings
from beacon_core.triage.settings import Settings
from beacon_core.ui import base_rates, models, sources
from beacon_core.ui.navigation import keep_in_url
from beacon_core.ui.session import session_desk
from beacon_core.words import plain

BACKTEST = "backtest on the loaded data"
_TESTS = {EvidenceKind.STUDY: "Splits by event", EvidenceKind.FORWARD: "Forward in time"}


@dataclass(frozen=True)
class View:
    """One horizon of one body of evidence.

    `other_test` is the forward test beside a study, or the study beside a forward test.
    """

    evidence: Evidence
    horizon: str
    bundle_name: str
    card: Card
    settings: Settings
    other_test: Evidence | None = None

    @property
    def base_rate(self) -> float:
        """The one that the queue assumes with this model."""
        return self.settings.base_rate_for(self.card)

    def base_rate_control(self) -> None:
        base_rates.control(self.settings, [self.card])

    @property
    def positive(self) -> str:
        return self.evidence.question.positive

    def scores(self) -> pd.DataFrame:
        return _scores(self.evidence, self.horizon)

    def budget(self, base_rate: float | None) -> BudgetCurves:
        return _budget(self.evidence, self.horizon, base_rate)

    def precision(self, method: str) -> pd.DataFrame:
        return _precision(self.evidence, self.horizon, method)

    def slope(self) -> float:
        return _slope(self.evidence, self.horizon)

    def metrics(self, names: dict[str, str], style: str = ".3f") -> pd.DataFrame:
        return _metrics(self.evidence, self.horizon, tuple(names.items()), style)


def results_control(data: Traffic) -> str:
    """In the sidebar. The choice holds on every evidence page."""
    state, options = st.session_state, [*models.bundle_folders(), BACKTEST]
    chosen = state.setdefault("results_chosen", st.query_params.get("results"))
    keep_in_url("results", chosen if chosen in options else None)
    state["results"] = chosen if chosen in options else default_results(data)
    return st.sidebar.selectbox(
        "Results of", options, key="results", on_change=lambda: state.update(results_chosen=state["results"])
    )


def default_results(data: Traffic) -> str:
    """Unless the user has chosen a model, real results, during the demo too."""
    usual = REAL_MODEL if Question.FINAL_RISK in data.questions else PUBLIC_MODEL
    return next(iter(models.chosen(data).values()), usual)


def bundle_line(bundle: Bundle) -> None:
    nature = (
        ":orange-badge[Simulated] Results on simulated traffic" if bundle.card.simulated else "Results on real data"
    )
    st.caption(
        f"{nature}, stored with model {plain(bundle.name)}: {plain(', '.join(bundle.card.sources) or 'the workspace')}."
    )
    if bundle.card.leaky:
        st.warning("Leaky: stale labels were kept in, so these figures flatter every method.")


def open_view(title: str) -> View:
    """Draw the page's head. Where there is nothing to show, say why and stop."""
    desk = session_desk()
    choice = results_control(sources.current_traffic(desk, desk.now()))
    head = st.container(horizontal=True, vertical_alignment="bottom")
    head.title(title, anchor=False)

    if choice == BACKTEST:
        name, card, tests = _backtest_of_loaded_data(desk)
    else:
        bundle = models.bundle_named(choice)
        bundle_line(bundle)
        name, card = bundle.name, bundle.card
        tests = list(filter(None, (stored_evidence(bundle, kind) for kind in _TESTS)))
    if not tests:
        st.info("This model has no stored evidence. See its Track record, or choose other results in the sidebar.")
        st.stop()

    with head:
        evidence = _test_control(tests)
        supported = evidence.supported()
        horizon = horizon_control(STUDY_HORIZONS, "2" if "2" in supported else supported[0], key="at")
    if evidence.is_of_first_release:
        st.info(wording.FIRST_RELEASE)
    if horizon not in supported:
        st.info(f"{evidence.counts(horizon)['reason']} {evidence.counts(horizon)['remedy']}")
        st.stop()
    other = next((test for test in tests if test is not evidence and horizon in test.supported()), None)
    return View(evidence, horizon, name, card, desk.settings, other)


def horizon_control(horizons: Sequence[str], default: str, key: str) -> str:
    chosen = st.segmented_control(
        "Horizon",
        horizons,
        default=default,
        required=True,
        format_func=HORIZON_WORDS.__getitem__,
        key=key,
        label_visibility="collapsed",
        bind="query-params",
    )
    return chosen or default


def _test_control(tests: list[Evidence]) -> Evidence:
    if len(tests) == 1:
        return tests[0]
    by_name = {_TESTS[test.kind]: test for test in tests}
    first = next(iter(by_name))
    chosen = st.segmented_control(
        "Test",
        list(by_name),
        default=first,
        required=True,
        key="test",
        label_visibility="collapsed",
        bind="query-params",
    )
    return by_name[chosen or first]


def _backtest_of_loaded_data(desk: Desk) -> tuple[str, Card, list[Evidence]]:
    data = sources.current_dataset(desk)
    model = models.one_of(models.models_for(data))
    st.caption(f"Backtest of model {plain(model.name)} on {plain(data.words)}.")
    for warning in model_warnings(model.card, data.simulated):
        st.warning(warning)
    with st.spinner("Backtesting"):
        return model.name, model.card, [_backtest(desk, data, model, desk.store.revision().decisions)]


def other_test_line(view: View, sentence: Callable[[Evidence, str], str]) -> None:
    if view.other_test is not None:
        st.markdown(f"{_TESTS[view.other_test.kind]}: {sentence(view.other_test, view.horizon)}")


def basis_line(view: View) -> None:
    stored = view.scores()["split"].nunique()
    fewer = (
        f" Curves use the first {stored}, for which there was room in the bundle."
        if stored < view.evidence.splits
        else ""
    )
    fair = f" {FAIR_RULE}" if view.evidence.question is Question.STILL_RED else ""
    st.caption(wording.basis(view.evidence, view.horizon) + fewer + fair)


@lru_cache(maxsize=6)
def stored_evidence(bundle: Bundle, kind: EvidenceKind) -> Evidence | None:
    return read_evidence(bundle, kind)


@lru_cache(maxsize=6)
def stored_lab(bundle: Bundle) -> Lab | None:
    return read_lab(bundle)


@lru_cache(maxsize=3)
def _backtest(desk: Desk, data: Dataset, model: Model, decisions: tuple) -> Evidence:
    """`decisions` stands for the store's, since a manoeuvred event gives no label."""
    labelled = desk.labelled(data, model.question, model.card.threshold)
    return run_backtest(model, labelled, base_rate=desk.settings.base_rate_for(model.card))


@lru_cache(maxsize=16)
def _scores(evidence: Evidence, horizon: str) -> pd.DataFrame:
    return evidence.scores_at(horizon)


@lru_cache(maxsize=32)
def _budget(evidence: Evidence, horizon: str, base_rate: float | None) -> BudgetCurves:
    return budget_curves(evidence, horizon, base_rate)


@lru_cache(maxsize=64)
def _precision(evidence: Evidence, horizon: str, method: str) -> pd.DataFrame:
    return pr_by_split(_scores(evidence, horizon), method)


@lru_cache(maxsize=16)
def _slope(evidence: Evidence, horizon: str) -> float:
    return wording.slope(_scores(evidence, horizon))


@lru_cache(maxsize=64)
def _metrics(evidence: Evidence, horizon: str, names: tuple[tuple[str, str], ...], style: str) -> pd.DataFrame:
    build = wording.ranking_table if "pr_auc" in dict(names) else wording.metric_table
    return build(evidence, horizon, dict(names), style)
