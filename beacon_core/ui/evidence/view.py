"""What the evidence pages share: the choice of results, the horizon, and cached views of the stored scores."""

from dataclasses import dataclass
from functools import lru_cache

import pandas as pd
import streamlit as st

from beacon_core.desk.datasets import Dataset
from beacon_core.desk.desk import Desk
from beacon_core.evaluation import wording
from beacon_core.evaluation.backtest import run_backtest
from beacon_core.evaluation.budget import BudgetCurves, budget_curves
from beacon_core.evaluation.curves import pr_by_split
from beacon_core.evaluation.evidence import Evidence, read_evidence
from beacon_core.leakage.conjunctions import Lab, read_lab
from beacon_core.model.bundle import REAL_MODEL, Bundle, Model
from beacon_core.model.snapshots import HORIZON_WORDS, STUDY_HORIZONS
from beacon_core.triage.forecast import model_warnings
from beacon_core.ui import models, sources, widgets
from beacon_core.ui.session import session_desk
from beacon_core.ui.text import plain

BACKTEST = "backtest on the loaded data"


@dataclass(frozen=True)
class View:
    """One horizon of one body of evidence. `base_rate` is the one that the queue assumes with this model."""

    evidence: Evidence
    horizon: str
    base_rate: float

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


def results_control(extra: list[str]) -> str:
    """In the sidebar. Unless the user has chosen a model, it opens on the real results, during the demo too."""
    names, chosen = list(models.bundle_folders()), models.chosen_name()
    default = chosen if chosen in names else REAL_MODEL
    return st.sidebar.selectbox("Results of", names + extra, names.index(default), key="results", bind="query-params")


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
    choice, desk = results_control([BACKTEST]), session_desk()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.title(title, anchor=False)
        horizon_slot = st.container(width="content")
    evidence: Evidence | None
    if choice == BACKTEST:
        data = sources.current_dataset(desk)
        model = models.model_named(models.active_name(data))
        card = model.card
        st.caption(f"Backtest of model {plain(model.name)} on {plain(data.words)}.")
        for warning in model_warnings(card, data.simulated):
            st.warning(warning)
        with st.spinner("Backtesting"):
            evidence = _backtest(desk, data, model, desk.revision().decisions)
    else:
        bundle = models.bundle_named(choice)
        bundle_line(bundle)
        card, evidence = bundle.card, stored_evidence(bundle)
    if evidence is None:
        st.info(
            "This model has no stored evidence. Train it again with splits, or choose other results in the sidebar."
        )
        st.stop()

    base_rate = desk.settings.base_rate_for(card)
    widgets.base_rate_control(base_rate)
    supported = evidence.supported()
    with horizon_slot:
        horizon = (
            st.segmented_control(
                "Horizon",
                STUDY_HORIZONS,
                default="2" if "2" in supported else supported[0],
                required=True,
                format_func=HORIZON_WORDS.__getitem__,
                key="at",
                label_visibility="collapsed",
                bind="query-params",
            )
            or supported[0]
        )
    if horizon not in supported:
        st.info(f"{evidence.counts(horizon)['reason']} {evidence.counts(horizon)['remedy']}")
        st.stop()
    return View(evidence, horizon, base_rate)


def basis_line(view: View) -> None:
    stored = view.scores()["split"].nunique()
    fewer = (
        f" Curves use the first {stored}, for which there was room in the bundle."
        if stored < view.evidence.splits
        else ""
    )
    st.caption(wording.basis(view.evidence, view.horizon) + fewer)


@lru_cache(maxsize=6)
def stored_evidence(bundle: Bundle) -> Evidence | None:
    return read_evidence(bundle)


@lru_cache(maxsize=6)
def stored_lab(bundle: Bundle) -> Lab | None:
    return read_lab(bundle)


@lru_cache(maxsize=3)
def _backtest(desk: Desk, data: Dataset, model: Model, decisions: tuple) -> Evidence:
    """`decisions` stands for the store's, since a manoeuvred event gives no label."""
    labels = desk.labels(data, model.card.threshold)
    return run_backtest(model, data.messages, labels, base_rate=desk.settings.base_rate)


@lru_cache(maxsize=16)
def _scores(evidence: Evidence, horizon: str) -> pd.DataFrame:
    return evidence.scores_at(horizon)


@lru_cache(maxsize=32)
def _budget(evidence: Evidence, horizon: str, base_rate: float | None) -> BudgetCurves:
    return budget_curves(_scores(evidence, horizon), base_rate, resample=evidence.kind == "backtest")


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
