"""What the evidence pages share: the choice of results, the horizon, and cached views of the stored scores."""

from dataclasses import dataclass

import pandas as pd
import streamlit as st

from beacon_core.evaluation import wording
from beacon_core.evaluation.backtest import run_backtest
from beacon_core.evaluation.budget import BudgetCurves, budget_curves
from beacon_core.evaluation.curves import pr_by_split
from beacon_core.evaluation.evidence import Evidence, read_evidence
from beacon_core.leakage.conjunctions import Lab, read_lab
from beacon_core.model.bundle import REAL_MODEL, Bundle, Model
from beacon_core.model.labels import label_events
from beacon_core.model.snapshots import HORIZON_WORDS, STUDY_HORIZONS
from beacon_core.triage.scoring import model_warnings
from beacon_core.triage.workspace import Workspace
from beacon_core.ui import datasets, models, widgets
from beacon_core.ui.datasets import Dataset
from beacon_core.ui.session import session_settings
from beacon_core.ui.text import plain

BACKTEST = "backtest on the loaded data"


@dataclass(frozen=True)
class View:
    """One horizon of one body of evidence. `base_rate` is the one that the queue assumes with this model."""

    key: str
    evidence: Evidence
    horizon: str
    base_rate: float

    def scores(self) -> pd.DataFrame:
        return _scores(self.key, self)

    def budget(self, base_rate: float | None) -> BudgetCurves:
        return _budget(self.key, base_rate, self)

    def precision(self, method: str) -> pd.DataFrame:
        return _precision(self.key, method, self)

    def slope(self) -> float:
        return _slope(self.key, self)

    def metrics(self, names: dict[str, str], style: str = ".3f") -> pd.DataFrame:
        return _metrics(self.key, names, style, self)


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
    choice, settings = results_control([BACKTEST]), session_settings()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.title(title, anchor=False)
        horizon_slot = st.container(width="content")
    evidence: Evidence | None
    if choice == BACKTEST:
        data = datasets.current_dataset()
        model = models.model_named(models.active_name(data.simulated))
        card, manoeuvred = model.card, Workspace().manoeuvred(data.scope)
        st.caption(f"Backtest of model {plain(model.name)} on {plain(data.words)}.")
        for warning in model_warnings(card, data.simulated):
            st.warning(warning)
        key = f"{data.key} {model.version} {settings.base_rate} {len(manoeuvred)}"
        evidence = _backtest(key, data, model, manoeuvred, settings.base_rate)
    else:
        bundle = models.bundle_named(choice)
        bundle_line(bundle)
        key, card, evidence = bundle.digest, bundle.card, stored_evidence(bundle.digest, bundle)
    if evidence is None:
        st.info(
            "This model has no stored evidence. Train it again with splits, or choose other results in the sidebar."
        )
        st.stop()

    widgets.base_rate_control(settings.base_rate or card.base_rate)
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
    return View(f"{key} {horizon}", evidence, horizon, settings.base_rate or card.base_rate)


def basis_line(view: View) -> None:
    stored = view.scores()["split"].nunique()
    fewer = (
        f" Curves use the first {stored}, for which there was room in the bundle."
        if stored < view.evidence.splits
        else ""
    )
    st.caption(wording.basis(view.evidence, view.horizon) + fewer)


@st.cache_resource(max_entries=6, show_spinner=False)
def stored_evidence(digest: str, _bundle: Bundle) -> Evidence | None:
    return read_evidence(_bundle)


@st.cache_resource(max_entries=6, show_spinner=False)
def stored_lab(digest: str, _bundle: Bundle) -> Lab | None:
    return read_lab(_bundle)


@st.cache_resource(max_entries=3, show_spinner="Backtesting")
def _backtest(
    key: str, _data: Dataset, _model: Model, _manoeuvred: frozenset[str], base_rate: float | None
) -> Evidence:
    loaded = _data.loaded
    labels = label_events(loaded.messages, loaded.outcomes, _model.card.threshold, manoeuvred=_manoeuvred)
    return run_backtest(_model, loaded.messages, labels, base_rate=base_rate)


@st.cache_resource(max_entries=16, show_spinner=False)
def _scores(key: str, _view: View) -> pd.DataFrame:
    return _view.evidence.scores_at(_view.horizon)


@st.cache_resource(max_entries=32, show_spinner=False)
def _budget(key: str, base_rate: float | None, _view: View) -> BudgetCurves:
    return budget_curves(_view.scores(), base_rate, resample=_view.evidence.kind == "backtest")


@st.cache_resource(max_entries=64, show_spinner=False)
def _precision(key: str, method: str, _view: View) -> pd.DataFrame:
    return pr_by_split(_view.scores(), method)


@st.cache_resource(max_entries=16, show_spinner=False)
def _slope(key: str, _view: View) -> float:
    return wording.slope(_view.scores())


@st.cache_resource(max_entries=64, show_spinner=False)
def _metrics(key: str, names: dict[str, str], style: str, _view: View) -> pd.DataFrame:
    build = wording.ranking_table if "pr_auc" in names else wording.metric_table
    return build(_view.evidence, _view.horizon, names, style)
