"""From held-out scores to metrics and paired gains."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd

from beacon_core.evaluation import metrics
from beacon_core.model.domain import Withheld, withheld_reasons
from beacon_core.model.examples import Examples
from beacon_core.model.order import must_see_rules, served_places
from beacon_core.model.predictor import Predictor
from beacon_core.model.snapshots import STUDY_HORIZONS, horizon_phrase, lack_of_support
from beacon_core.schema import RED_PC

TOP_PERCENTS = (5, 10, 20)
RANKINGS = ("ensemble", "served", "single", "ablation", "risk", "uncertainty", "random")
FORECASTS = {"ensemble": "probability", "raw": "raw", "risk_sigmoid": "risk_sigmoid", "base_rate": "base_rate"}
Metric = Callable[[np.ndarray, np.ndarray], float]
_OF_RANKING: dict[str, Metric] = {
    "pr_auc": metrics.average_precision,
    **{f"recall_{percent}": partial(metrics.top_recall, share=percent / 100) for percent in TOP_PERCENTS},
    **{f"precision_{percent}": partial(metrics.top_precision, share=percent / 100) for percent in TOP_PERCENTS},
}
_OF_FORECAST: dict[str, Metric] = {
    "brier": metrics.brier,
    "log_loss": metrics.log_loss,
    "ece": metrics.calibration_error,
}
METRICS = _OF_RANKING | _OF_FORECAST
# Each gain is over current risk: as a ranking, or through its own sigmoid.
GAINS = (
    *((method, "pr_auc", "risk") for method in RANKINGS[:4]),
    *(("ensemble", f"recall_{percent}", "risk") for percent in TOP_PERCENTS),
    ("ensemble", "brier", "risk_sigmoid"),
)


def horizon_table(examples: Examples, least_positives: int) -> pd.DataFrame:
    """The counts at each horizon, with the reason and remedy where it cannot be measured."""
    rows = []
    for horizon in STUDY_HORIZONS:
        label = examples.label[examples.event[examples.at[horizon]]]
        reason = lack_of_support(horizon, examples.facts["days"].to_numpy()[examples.at[horizon]]) or ""
        remedy = "Use series with messages around that time, such as ESA's full archive (`beacon fetch`)."
        if not reason and min(label.sum(), (~label).sum()) < least_positives:
            reason = (
                f"There are {label.sum()} high-risk and {(~label).sum()} routine events {horizon_phrase(horizon)}; "
                f"at least {least_positives} of each are needed."
            )
            remedy = "Add finished events, or lower the threshold."
        rows.append((horizon, len(label), int(label.sum()), 0, reason, remedy if reason else ""))
    return pd.DataFrame(rows, columns=["horizon", "events", "positives", "seen", "reason", "remedy"])


def held_out_scores(
    predictor: Predictor, examples: Examples, rows: np.ndarray, *, threshold: float, base_rate: float
) -> pd.DataFrame:
    """The model's scores on some snapshots, and their order as the queue would serve it."""
    event, facts = examples.event[rows], examples.facts.iloc[rows]
    members = predictor.ensemble.member_scores(examples.features.iloc[rows], examples.key[event], threads=1)
    score = np.nanmean(members, axis=1)
    scored = withheld_reasons(facts, predictor.domain) == Withheld.NO
    standing, usable = facts["standing"].to_numpy(), facts["usable"].to_numpy()
    must_see = must_see_rules(standing, usable, scored, red_risk=np.log10(RED_PC), threshold=threshold) != ""
    places = served_places(
        must_see, facts["days"].to_numpy(), np.where(scored, score, np.nan), facts["risk"].to_numpy()
    )
    return pd.DataFrame(
        {
            "event": event.astype("int32"),
            "label": examples.label[event],
            "risk": facts["risk"].to_numpy(dtype="float32"),
            "ensemble": stored_precision(score),
            "uncertainty": stored_precision(predictor.summarise(members, base_rate)[1]),
            "served": -places.astype("float32"),
        }
    )


def stored_precision(values: np.ndarray) -> np.ndarray:
    """Five significant digits, so that scores pack well. Metrics use the same values that are stored."""
    return (values.astype("float32").view("uint32") & 0xFFFFFF00).view("float32")


def measure(rows: pd.DataFrame) -> Iterator[tuple[str, str, float]]:
    """Method, metric and value for one test set."""
    label = rows["label"].to_numpy()
    yield "all", "events", len(label)
    yield "all", "positives", label.sum()
    for method in (name for name in RANKINGS if name in rows):
        yield from ((method, name, value(label, rows[method].to_numpy())) for name, value in _OF_RANKING.items())
    for method, column in FORECASTS.items():
        yield from ((method, name, value(label, rows[column].to_numpy())) for name, value in _OF_FORECAST.items())
    for method, column in (("ensemble", "probability"), ("risk_sigmoid", "risk_sigmoid"), ("always_no", "random")):
        yield method, "accuracy", metrics.accuracy(label, rows[column].to_numpy())
        yield method, "roc_auc", metrics.roc_auc(label, rows[column].to_numpy())


def measure_splits(rows: pd.DataFrame) -> pd.DataFrame:
    found = [
        (horizon, int(split), method, metric, float(value))
        for (horizon, split), part in rows.groupby(["horizon", "split"])
        for method, metric, value in measure(part)
    ]
    return pd.DataFrame(found, columns=["horizon", "split", "method", "metric", "value"])


def paired_differences(per_split: pd.DataFrame) -> Iterator[tuple[str, str, str, np.ndarray]]:
    """Horizon, method, metric, and the method's difference from current risk in each split."""
    for horizon, part in per_split.groupby("horizon"):
        wide = part.pivot(index="split", columns=["method", "metric"], values="value")
        for method, metric, baseline in GAINS:
            if (method, metric) in wide:
                yield horizon, method, metric, (wide[method, metric] - wide[baseline, metric]).dropna().to_numpy()


def gain_table(rows: list[tuple]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=["horizon", "method", "metric", "mean", "low", "high"])
